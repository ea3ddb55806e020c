package shard

import (
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/lease"
)

func TestARollbackDoesNotForgiveALeaseThatExpired(t *testing.T) {
	f, limit := newFixture(t, 0), perMinute(algo.TokenBucket, 10_000)
	if answer, err := f.at("k").Lease(&lease.Ask{Limit: limit, Cost: 1, Want: 250}, true); err != nil || answer.Units != 250 {
		t.Fatalf("leased %+v, %v", answer, err)
	}
	f.pass(time.Second)
	f.at("k")
	f.Begin()
	undone := f.check("k", limit)
	f.Rollback()
	if again := f.check("k", limit); again != undone {
		t.Errorf("the call got %+v, and after a rollback %+v", undone, again)
	}
}
