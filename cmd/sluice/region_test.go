package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestRegionFlags(t *testing.T) {
	for line, want := range map[string]string{
		"--region us": "true []",
		"--region us --regions eu=a,b:7,us=c,ap=[::1]":     "true [{eu [a:6379 b:7]} {ap [[::1]:6379]}]",
		"--region us --regions eu=a --regions ap=b,eu=c,,": "true [{eu [a:6379 c:6379]} {ap [b:6379]}]",
		"--regions eu=a":                       "needs --region",
		"--region US":                          "not a region's name",
		"--region us --regions e:u=a":          "not a region's name",
		"--region us --regions a":              "is not name=address",
		"--region us --regions eu=":            "is not name=address",
		"--region us --regions us=a,eu=a:6379": "already an address of us",
		"--region us --regions eu=a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q": "at most 16",
	} {
		o, err := parseOptions(strings.Fields(line), func(string) string { return "" })
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(o.cluster, o.regions)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", line, got, want)
		}
	}
}
