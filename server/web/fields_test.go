package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestTheCostAndTheHostComeFromHeaders(t *testing.T) {
	r := httptest.NewRequest("GET", "http://shop.example/v1/check?cost:header=X-Cost&host:header=host", nil)
	r.Header.Set("X-Cost", "7")
	if q, err := readRequest(r); err != nil || q.cost != 7 || !slices.Equal(q.fields, []string{"host=shop.example"}) {
		t.Errorf("got %+v, %v", q, err)
	}
	r.Header.Set("X-Cost", "-7")
	if _, err := readRequest(r); err == nil {
		t.Error("a negative cost was accepted")
	}
}

func TestAPathIsFoundInAWholeURL(t *testing.T) {
	for target, want := range map[string]string{
		"https://shop.example:8443/a/../%6Cogin?x": "/login",
		"HTTP://shop.example":                      "/",
		"http://shop.example?to=/login":            "/",
		"//shop.example/login":                     "/shop.example/login",
		"/to/http://shop.example/":                 "/to/http:/shop.example/",
	} {
		if got, err := cleanPath(target); got != want || err != nil {
			t.Errorf("%s is %s, %v; want %s", target, got, err, want)
		}
	}
}

// Whatever is accepted is fields, which RL.CHECK cannot take for options, and a cost that is no refund.
func FuzzRequest(f *testing.F) {
	f.Add("plan=free&cost=2&cost:text=high", "a=1\r\n", false, "k7")
	f.Add("key:header=Client&route:path=client&x=%zz", "", false, "//a/../%6Cogin?x")
	f.Add("cost:header=Client", `{"a":1e400,"b":null,"c":true,"REFUND":"","d:path":"Host"}`, true, "-1")
	f.Add("a%3Db=c", `{"a":{}} x`, true, "")
	f.Fuzz(func(t *testing.T, query, body string, isJSON bool, header string) {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		r.URL.RawQuery = query
		r.Header.Set("Client", header)
		r.Header.Set("Content-Type", map[bool]string{true: "application/json", false: "application/x-www-form-urlencoded"}[isJSON])
		q, err := readRequest(r)
		if err == nil && (q.cost < 0 || slices.ContainsFunc(q.fields, func(field string) bool { return !strings.Contains(field, "=") })) {
			t.Fatalf("got %+v", q)
		}
	})
}

// A form is read as net/url reads it.
func FuzzForm(f *testing.F) {
	for _, seed := range []string{"a=1&&b=x+y%20z&a=2=3&c", "a=b;c", "a=%zz", "%=1", "&"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got, want request
		form, err := url.ParseQuery(text)
		for name, values := range form {
			for _, value := range values {
				err = errors.Join(err, want.add(name, value))
			}
		}
		gotErr := got.addForm(text)
		slices.Sort(got.fields)
		slices.Sort(want.fields)
		if (gotErr == nil) != (err == nil) || err == nil && (!slices.Equal(got.fields, want.fields) || got.cost != want.cost) {
			t.Fatalf("%q gave %+v, %v; want %+v, %v", text, got, gotErr, want, err)
		}
	})
}

// A path has one spelling.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"/login", "//a/./../%6Cogin/.?x#y", "http://h/%2e%2e/%25", "", "%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		cleaned, err := cleanPath(target)
		if err != nil {
			return
		}
		again, err := cleanPath((&url.URL{Path: cleaned}).EscapedPath())
		if again != cleaned || err != nil || cleaned[0] != '/' || strings.Contains(cleaned, "//") || strings.Contains(cleaned+"/", "/../") {
			t.Fatalf("%q is %q, and then %q, %v", target, cleaned, again, err)
		}
	})
}
