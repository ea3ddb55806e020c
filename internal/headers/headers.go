// Package headers writes a decision as HTTP response headers, for the server's
// /v1/check and the gateway middleware. From Sluice it imports only algo.
package headers

import (
	"fmt"
	"math"
	"math/bits"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/algo"
)

// The names are in net/http's canonical form, which spares it a conversion.
const (
	retryAfter = "Retry-After"
	xLimit     = "X-Ratelimit-Limit"
	xRemaining = "X-Ratelimit-Remaining"
	xReset     = "X-Ratelimit-Reset"
	ietfState  = "Ratelimit"
	ietfPolicy = "Ratelimit-Policy"
)

// maxInteger is the largest integer in a structured field (RFC 9651).
const maxInteger = 999_999_999_999_999

// Set describes the decision d, made under the limit l of the named rule. All
// times are seconds from now, rounded up. With no rule name it sets nothing.
//
// Layers compose: called again on one response, it adds to the two IETF lists,
// and the other headers describe the tighter decision.
func Set(h http.Header, rule string, l *algo.Limit, d *algo.Decision) {
	if rule == "" {
		return
	}
	tighter := governs(h, d)
	if tighter {
		h.Set(xLimit, strconv.FormatInt(d.Limit, 10))
		h.Set(xRemaining, strconv.FormatInt(d.Remaining, 10))
		h.Set(xReset, strconv.FormatInt(seconds(d.ResetAfter), 10))
		if d.Limited && d.RetryAfter != algo.NoRetry {
			h.Set(retryAfter, strconv.FormatInt(seconds(d.RetryAfter), 10))
		} else if d.Limited {
			h.Del(retryAfter)
		}
	}
	// Escaping leaves printable ASCII with no quote, backslash, comma or semicolon.
	name := `"` + url.PathEscape(rule) + `"`
	addItem(h, ietfPolicy, name, policyParameters(l), tighter)
	addItem(h, ietfState, name, stateParameters(l, d), tighter)
}

// governs reports whether d is tighter than the decision that h describes: a
// denial with a longer wait, or else less remaining.
func governs(h http.Header, d *algo.Decision) bool {
	remaining, err := strconv.ParseInt(h.Get(xRemaining), 10, 64)
	if err != nil {
		return true
	}
	wait, err := strconv.ParseInt(h.Get(retryAfter), 10, 64)
	denied := err == nil
	if d.Limited {
		return !denied || d.RetryAfter == algo.NoRetry || seconds(d.RetryAfter) > wait
	}
	return !denied && d.Remaining < remaining
}

// addItem adds to a list, which may name each policy just once, in any letter case.
func addItem(h http.Header, header, name, parameters string, replace bool) {
	var items []string
	for _, line := range h[header] {
		items = append(items, strings.Split(line, ", ")...)
	}
	i := slices.IndexFunc(items, func(item string) bool {
		other, _, _ := strings.Cut(item, ";")
		return strings.EqualFold(other, name)
	})
	if i < 0 {
		items = append(items, name+parameters)
	} else if replace {
		items[i] = name + parameters
	}
	h.Set(header, strings.Join(items, ", "))
}

// policyParameters gives the quota and its window. The window must be whole
// seconds, so 10/100ms is stated as 100 a second. A month has no one length.
func policyParameters(l *algo.Limit) string {
	if l.Window == algo.Month {
		return fmt.Sprintf(";q=%d", min(l.Count, maxInteger))
	}
	window := seconds(time.Duration(l.Window))
	quota := scale(l.Count, window*int64(time.Second), int64(l.Window))
	return fmt.Sprintf(";q=%d;w=%d", min(quota, maxInteger), window)
}

// stateParameters gives the available quota and the effective window. Revision
// 12 of draft-ietf-httpapi-ratelimit-headers calls them a and w, and revision 11
// r and t. Each allows parameters that it does not know, so both are sent.
func stateParameters(l *algo.Limit, d *algo.Decision) string {
	available, window := min(d.Remaining, maxInteger), seconds(effectiveWindow(l, d))
	if window <= 0 {
		return fmt.Sprintf(";r=%d;a=%[1]d", available)
	}
	return fmt.Sprintf(";r=%d;t=%d;a=%[1]d;w=%[2]d", available, window)
}

// effectiveWindow is the time within which the client should use no more than
// what remains, or at most 0 if there is none. It is not ResetAfter: an empty
// bucket admits again long before it is full.
func effectiveWindow(l *algo.Limit, d *algo.Decision) time.Duration {
	switch window := time.Duration(l.Window); {
	case d.Limited:
		return d.RetryAfter // Retry-After must not come before the window's end
	case l.Count == 0:
		return 0
	case l.Kind == algo.TokenBucket || l.Kind == algo.GCRA:
		// The time to earn what remains, so that pacing by it gives the refill rate.
		return time.Duration(scale(max(d.Remaining, 1), int64(window), l.Count))
	case l.Kind == algo.SlidingCounter && d.ResetAfter > window:
		return d.ResetAfter - window // usage lingers for a window after this one
	}
	return d.ResetAfter
}

func seconds(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return int64((d-1)/time.Second) + 1
}

// scale returns n*times/over, or the largest int64 if that does not fit.
func scale(n, times, over int64) int64 {
	high, low := bits.Mul64(uint64(n), uint64(times))
	if high >= uint64(over) {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(high, low, uint64(over))
	return int64(min(quotient, math.MaxInt64))
}
