package client

import (
	"errors"
	"net/http"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/headers"
)

// Decision is the answer to a call, as the limit that governs gives it: on a
// denial the one with the longest wait, and otherwise the one with the least
// remaining. Beside an error it is always Limited.
type Decision struct {
	algo.Decision
	// Rule is that limit's name in the policy, or else its key. If no rule matches
	// it is empty, and Limit and Remaining are -1.
	Rule string
	// Under is that limit.
	Under algo.Limit
	// Source is where the answer came from. It is Fallback if any part of it did.
	Source Source
}

// SetHeaders sets the rate-limit headers, and Retry-After on a denial. They show
// Rule, so replace one that is a secret key. With several decisions on one
// response, the tightest governs.
func (d *Decision) SetHeaders(h http.Header) { headers.Set(h, d.Rule, &d.Under, &d.Decision) }

// Source says who made a decision.
type Source uint8

const (
	// Server is Sluice, after a round trip.
	Server Source = iota
	// Cache is a denial from Sluice that still stands, or a policy with no matching rule.
	Cache
	// Lease is a slice of the allowance that Sluice has lent to this gateway.
	Lease
	// Sync is the local counter of WithPeriodicSync.
	Sync
	// Fallback is this gateway's share of the limit, while Sluice cannot answer.
	Fallback
	sources
)

func (s Source) String() string {
	return [...]string{"server", "cache", "lease", "sync", "fallback", "unknown"}[min(s, sources)]
}

var (
	// ErrUnavailable refuses a call that Sluice cannot answer and that may not fall
	// back: it is under a closed limit, or the policy is not known.
	ErrUnavailable = errors.New("sluice: the limit cannot be checked")
	// ErrNeverFits is Wait's answer to a cost that no wait would let through.
	ErrNeverFits = errors.New("sluice: the cost is more than the limit ever admits")
	// ErrClosed is the answer after Close.
	ErrClosed = errors.New("sluice: the client is closed")
)

// RequestError says what is wrong with a call's key or fields, and never quotes them.
type RequestError string

func (e RequestError) Error() string { return "sluice: " + string(e) }

// ServerError is an error reply that blames the call, such as WRONGTYPE, code first.
type ServerError string

func (e ServerError) Error() string { return "sluice: " + string(e) }

var (
	refused   = Decision{Decision: algo.Decision{Limited: true, RetryAfter: algo.NoRetry}}
	unlimited = Decision{Decision: algo.Decision{Limit: -1, Remaining: -1, RetryAfter: algo.NoRetry}, Source: Cache}
)
