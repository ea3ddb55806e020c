package web

import (
	"net/http/httptest"
	"slices"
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
