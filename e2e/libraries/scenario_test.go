package libraries

import (
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

const (
	limit  = 3
	window = 6 * time.Second

	// Every algorithm gives the same verdicts on a burst that crosses no edge
	// of an epoch-aligned window and ends before a bucket regains one unit.
	burstBudget = window / limit
	// A sliding counter remembers a hit for up to two windows.
	recovery = 2*window + 100*time.Millisecond
	// attempts is how often a stalled machine may spoil a burst.
	attempts = 5
)

func testLimiter(t *testing.T, addr string, l limiter) {
	if l.reset == nil {
		l.reset = deleteKeys(t, addr)
	}
	for range attempts {
		if s := (scenario{t: t, limiter: l}); s.run() {
			return
		}
		t.Log("the machine stalled during a burst; starting again on new keys")
	}
	t.Fatalf("no burst ended within %s in %d attempts", burstBudget, attempts)
}

type scenario struct {
	limiter
	t        *testing.T
	deadline time.Time // of the current burst
}

// run reports false if a burst was too slow to be judged. Only the clock
// decides that, never the verdicts.
func (s *scenario) run() bool {
	key, otherKey := rand.Text(), rand.Text()

	s.startBurst()
	if !s.expectFullLimit(key, "a new key") || !s.expectFullLimit(otherKey, "a second key") {
		return false
	}
	if err := s.reset(key); err != nil {
		s.t.Fatalf("reset: %v", err)
	}
	if !s.expectFullLimit(key, "after a reset") {
		return false
	}
	// Long enough to catch an expiry read in the wrong unit.
	time.Sleep(burstBudget / 10)
	if !s.expect(key, "later in the window", []bool{false}) {
		return false
	}

	time.Sleep(recovery)
	s.startBurst()
	return s.expectFullLimit(key, "after the window")
}

// startBurst waits for the next window if too little is left of this one.
func (s *scenario) startBurst() {
	for {
		now := time.Now()
		left := window - time.Duration(now.UnixNano())%window
		if left > burstBudget {
			s.deadline = now.Add(burstBudget)
			return
		}
		time.Sleep(left)
	}
}

func (s *scenario) expectFullLimit(key, when string) (inTime bool) {
	s.t.Helper()
	return s.expect(key, when, append(slices.Repeat([]bool{true}, limit), false, false))
}

func (s *scenario) expect(key, when string, want []bool) (inTime bool) {
	s.t.Helper()
	got := make([]bool, len(want))
	for i := range got {
		var err error
		if got[i], err = s.hit(key); err != nil {
			s.t.Fatalf("%s: %v", when, err)
		}
	}
	if time.Now().After(s.deadline) {
		return false
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("%s: allowed %v, want %v", when, got, want)
	}
	return true
}

// deleteKeys resets a limit as an operator would.
func deleteKeys(t *testing.T, addr string) func(key string) error {
	client := harness.Dial(t, addr)
	return func(key string) error {
		for _, stored := range client.Do("KEYS", "*"+key+"*").Texts() {
			client.Expect(":1", "DEL", stored)
		}
		return nil
	}
}
