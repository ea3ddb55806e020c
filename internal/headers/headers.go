// Package headers writes a decision as HTTP response headers, for the server's
// /v1/check and the gateway middleware. From Sluice it imports only algo.
package headers

import (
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
	var out values
	out.reserve()
	tighter := governs(h, d)
	if tighter {
		h[xLimit] = out.number("", d.Limit).take()
		h[xRemaining] = out.number("", d.Remaining).take()
		h[xReset] = out.number("", seconds(d.ResetAfter)).take()
		if d.Limited && d.RetryAfter != algo.NoRetry {
			h[retryAfter] = out.number("", seconds(d.RetryAfter)).take()
		} else if d.Limited {
			delete(h, retryAfter)
		}
	}
	// Escaping leaves printable ASCII with no quote, backslash, comma or semicolon.
	name := url.PathEscape(rule)
	addPolicy(out.quoted(name), l)
	addItem(h, ietfPolicy, out.take(), tighter)
	addState(out.quoted(name), l, d)
	addItem(h, ietfState, out.take(), tighter)
}

// governs reports whether d is tighter than the decision that h describes: a
// denial with a longer wait, or else less remaining.
func governs(h http.Header, d *algo.Decision) bool {
	remaining, described := numberIn(h[xRemaining])
	if !described {
		return true
	}
	wait, denied := numberIn(h[retryAfter])
	if d.Limited {
		return !denied || d.RetryAfter == algo.NoRetry || seconds(d.RetryAfter) > wait
	}
	return !denied && d.Remaining < remaining
}

func numberIn(lines []string) (n int64, ok bool) {
	if len(lines) == 0 {
		return 0, false
	}
	n, err := strconv.ParseInt(lines[0], 10, 64)
	return n, err == nil
}

// addItem adds a line of one item to a list, which may name each policy just once,
// in any letter case.
func addItem(h http.Header, header string, line []string, replace bool) {
	if earlier := h[header]; len(earlier) > 0 {
		items := strings.Split(strings.Join(earlier, ", "), ", ")
		i := slices.IndexFunc(items, func(item string) bool { return strings.EqualFold(nameOf(item), nameOf(line[0])) })
		if i < 0 {
			items = append(items, line[0])
		} else if replace {
			items[i] = line[0]
		}
		line[0] = strings.Join(items, ", ")
	}
	h[header] = line
}

func nameOf(item string) string {
	name, _, _ := strings.Cut(item, ";")
	return name
}

// addPolicy gives the quota and its window. The window must be whole seconds, so
// 10/100ms is stated as 100 a second. A month has no one length.
func addPolicy(out *values, l *algo.Limit) {
	if l.Window == algo.Month {
		out.number(";q=", min(l.Count, maxInteger))
		return
	}
	window := seconds(time.Duration(l.Window))
	quota := scale(l.Count, window*int64(time.Second), int64(l.Window))
	out.number(";q=", min(quota, maxInteger)).number(";w=", window)
}

// addState gives the available quota and the effective window. Revision 12 of
// draft-ietf-httpapi-ratelimit-headers calls them a and w, and revision 11 r and
// t. Each allows parameters that it does not know, so both are sent.
func addState(out *values, l *algo.Limit, d *algo.Decision) {
	available, window := min(d.Remaining, maxInteger), seconds(effectiveWindow(l, d))
	if window <= 0 {
		out.number(";r=", available).number(";a=", available)
		return
	}
	out.number(";r=", available).number(";t=", window).number(";a=", available).number(";w=", window)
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
