package script

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func mustLoad(t testing.TB, c *Cache, body string, pin bool) *Script {
	t.Helper()
	s, err := c.Load([]byte(body), pin)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func holds(c *Cache, s *Script) bool { return c.Find([]byte(s.SHA())) == s }

func TestCacheFindsByBodyAndHash(t *testing.T) {
	const sha = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
	c, body := NewCache(), []byte("return 1")
	s, _ := c.Load(body, false)
	clear(body) // the cache must have its own copy
	if s.SHA() != sha || mustLoad(t, c, "return 1", true) != s || c.Find([]byte(strings.ToUpper(sha))) != s {
		t.Errorf("one body gave different scripts, or the hash %s", s.SHA())
	}
	if _, err := c.Load([]byte("return ("), true); err == nil || c.Len() != 1 || c.Find([]byte(sha[1:])) != nil {
		t.Errorf("error %v, %d scripts", err, c.Len())
	}
	if c.Flush(); c.Len() != 0 || holds(c, s) || mustLoad(t, c, "return 1", false) == s {
		t.Error("Flush kept the script")
	}
}

func TestCacheEvictsWhatIsNeitherPinnedNorUsed(t *testing.T) {
	c := NewCache()
	idle, busy := mustLoad(t, c, "return 'idle'", false), mustLoad(t, c, "return 'busy'", false)
	mustLoad(t, c, "return 'pinned'", false)
	pinned := mustLoad(t, c, "return 'pinned'", true)
	for i := range 2 * maxCachedScripts {
		mustLoad(t, c, fmt.Sprint("return ", i), false)
		mustLoad(t, c, busy.Body(), false)
	}
	if holds(c, idle) || !holds(c, busy) || !holds(c, pinned) || c.Len() > maxCachedScripts+1 {
		t.Errorf("idle %t, busy %t, pinned %t, %d scripts", holds(c, idle), holds(c, busy), holds(c, pinned), c.Len())
	}
}

func TestCacheIsBoundedInMemory(t *testing.T) {
	inUse := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, body := range []string{
		strings.Repeat(" ", 250<<10),
		"local x " + strings.Repeat("x=x+x+x+x x(x[1],'a') ", 150),
	} {
		c, before := NewCache(), inUse()
		for i := range 200 {
			if !holds(c, mustLoad(t, c, fmt.Sprint(body, "return ", i), false)) {
				t.Fatal("the newest script was dropped")
			}
		}
		if grown := inUse() - before; grown > maxUnpinnedBytes*5/4 || c.Len() < 50 {
			t.Errorf("%.20q: %d scripts take %d MiB", body, c.Len(), grown>>20)
		}
	}
}

func TestCacheHitsAllocateNothing(t *testing.T) {
	c, body := NewCache(), []byte("return 1")
	sha := mustLoad(t, c, string(body), false).SHA()
	lower, upper := []byte(sha), []byte(strings.ToUpper(sha))
	if n := testing.AllocsPerRun(100, func() {
		if s, _ := c.Load(body, false); c.Find(lower) != s || c.Find(upper) != s {
			t.Error("missed")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestCacheIsSafeForConcurrentUse(t *testing.T) {
	c := NewCache()
	var wg sync.WaitGroup
	for worker := range 4 {
		wg.Go(func() {
			for i := range 500 {
				body := fmt.Sprint("return ", i%20)
				if s, err := c.Load([]byte(body), worker%2 == 0); err != nil || s.Body() != body {
					t.Errorf("%s: got %v, %v", body, s, err)
				}
				if i%100 == worker {
					c.Flush()
				}
			}
		})
	}
	if wg.Wait(); c.Len() != 20 {
		t.Errorf("%d scripts, want 20", c.Len())
	}
}
