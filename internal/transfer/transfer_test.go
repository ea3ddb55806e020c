package transfer

import (
	"crypto/tls"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/slot"
)

func TestParseEndpoint(t *testing.T) {
	for _, c := range []struct {
		text, fromEnvironment string
		want                  Endpoint
	}{
		{"cache:7000", "", Endpoint{Addr: "cache:7000", DB: AnyDB}},
		{"cache", "e", Endpoint{Addr: "cache:6379", Password: "e", DB: AnyDB}},
		{"[::1]:7000/0", "", Endpoint{Addr: "[::1]:7000"}},
		{"redis://cache/", "", Endpoint{Addr: "cache:6379", DB: AnyDB}},
		{"redis://:a%2Fb@cache/1", "e", Endpoint{Addr: "cache:6379", Password: "a/b", DB: 1}},
		{"redis://ann:p@cache/0", "", Endpoint{Addr: "cache:6379", User: "ann", Password: "p"}},
		{"redis://ann@cache/0", "e", Endpoint{Addr: "cache:6379", User: "ann", Password: "e"}},
		{"redis://p@cache/0", "", Endpoint{Addr: "cache:6379", Password: "p"}},
	} {
		if got, err := ParseEndpoint(c.text, c.fromEnvironment, new(tls.Config)); err != nil || got != c.want {
			t.Errorf("%s = %+v, %v; want %+v", c.text, got, err, c.want)
		}
	}
	if e, err := ParseEndpoint("rediss://cache", "", new(tls.Config)); err != nil || e.TLS.ServerName != "cache" {
		t.Errorf("rediss = %+v, %v", e, err)
	}
}

func TestBadURLIsNotQuoted(t *testing.T) {
	for _, text := range []string{
		"", "http://:s3cret@cache", "redis://:s3cret@", "redis://:s3cret@cache/x", "redis://:s3cret@cache/-1",
		"redis://:s3cret/x@cache", "redis://s3cret:12#34@cache", "redis://s3cret:12?34@cache", "redis://s3cret:1/2@cache", "redis://:s3cret%@cache",
	} {
		if e, err := ParseEndpoint(text, "", nil); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s = %+v, %v", text, e, err)
		}
	}
}

func TestPlanRoutes(t *testing.T) {
	one, two := map[int]int64{1: 5}, map[int]int64{0: 5, 3: 5}
	for _, c := range []struct {
		keys     map[int]int64
		from, to int
		want     []route // nil for a refusal
	}{
		{two, AnyDB, AnyDB, []route{{0, 0}, {3, 3}}},
		{two, 3, AnyDB, []route{{3, 3}}},
		{two, 3, 0, []route{{3, 0}}},
		{one, AnyDB, 0, []route{{1, 0}}},
		{two, AnyDB, 0, nil},
	} {
		if got, err := planRoutes(c.keys, c.from, c.to); !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestTTLRunsDownInTransit(t *testing.T) {
	for _, c := range []struct {
		pttl    int64
		transit time.Duration
		want    string
		outcome Outcome
	}{
		{-1, time.Hour, "", undecided},
		{-2, 0, "", Expired},
		{1000, 300 * time.Millisecond, "700", undecided},
		{1000, time.Second - 1, "1", undecided},
		{1000, time.Second, "0", Expired},
		{1 << 62, 0, "3153600000000", undecided},
	} {
		var k key
		read := time.Now()
		k.setTTL(c.pttl, read)
		if got := k.ttl(read.Add(c.transit)); got != c.want || k.outcome != c.outcome {
			t.Errorf("%+v: got %q, outcome %d", c, got, k.outcome)
		}
	}
}

func TestGroupsAreBounded(t *testing.T) {
	small, half, long := &key{kind: text, size: 1}, &key{kind: text, size: pageBytes/2 + 1}, &key{kind: list, size: pageItems + 1}
	var sizes []int
	for group := range byWeight([]*key{small, small, long, small, half, half, half}) {
		sizes = append(sizes, len(group))
	}
	if want := []int{2, 1, 2, 1, 1}; !slices.Equal(sizes, want) {
		t.Errorf("groups of %v, want %v", sizes, want)
	}
}

func TestStagingNameReachesAnySlot(t *testing.T) {
	for want := uint16(0); want < slot.Count; want += 381 {
		if name := inSlot("sluice-copy:X", want); slot.Of([]byte(name)) != want {
			t.Errorf("%s is not in slot %d", name, want)
		}
	}
}
