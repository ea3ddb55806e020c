package policy

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/algo"
)

// Rate is Count units for each Window, under no algorithm in particular.
type Rate struct {
	Count  int64
	Window algo.Window
}

var (
	rateSyntax   = regexp.MustCompile(`^(\d[\d,_]*) ?(?:r|reqs?|requests?)? ?(?:/| per ) ?(.+)$`)
	countSyntax  = regexp.MustCompile(`^(\d+(_\d+)*|[1-9]\d{0,2}(,\d{3})+)$`)
	periodSyntax = regexp.MustCompile(`^([\d.]*) ?([a-z]+)$`)
)

var unitWords = map[string]string{
	"ms": "ms", "millisecond": "ms", "milliseconds": "ms",
	"s": "s", "sec": "s", "secs": "s", "second": "s", "seconds": "s",
	"m": "m", "min": "m", "mins": "m", "minute": "m", "minutes": "m",
	"h": "h", "hr": "h", "hrs": "h", "hour": "h", "hours": "h",
	"d": "d", "day": "d", "days": "d",
}

// ParseRate reads "5000/s", "100/5m", "100 per minute" or "50000/month", in any
// letter case.
func ParseRate(text string) (Rate, error) {
	parts := rateSyntax.FindStringSubmatch(tidy(text))
	if parts == nil {
		return Rate{}, fmt.Errorf("%.64q is not a whole number for each period, such as 100/s, 100/5m or 100 per minute", text)
	}
	count, err := parseCount(parts[1], 0, algo.MaxCount)
	if err != nil {
		return Rate{}, err
	}
	window, err := parsePeriod(parts[2])
	if err != nil {
		return Rate{}, err
	}
	return Rate{count, window}, nil
}

// String returns the rate as ParseRate reads it.
func (r Rate) String() string {
	period := r.Window.String()
	if unit := strings.TrimPrefix(period, "1"); unitWords[unit] != "" {
		period = unit
	}
	return fmt.Sprintf("%d/%s", r.Count, period)
}

// tidy lowers the text's case and makes each run of white space one space.
func tidy(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(text)), " ")
}

func parseCount(text string, least, most int64) (int64, error) {
	digits := strings.ReplaceAll(strings.ReplaceAll(text, ",", ""), "_", "")
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !countSyntax.MatchString(text) || n < least || n > most {
		return 0, fmt.Errorf("%.64q is not a whole number from %d to %d", text, least, most)
	}
	return n, nil
}

// parsePeriod reads tidy text: an algo.Window, or words such as "minute" and "5 minutes".
func parsePeriod(text string) (algo.Window, error) {
	short := text
	if parts := periodSyntax.FindStringSubmatch(text); parts != nil {
		number, word := parts[1], parts[2]
		if number == "" {
			number = "1"
		}
		if word == "month" && number == "1" {
			return algo.Month, nil
		}
		if unit := unitWords[word]; unit != "" {
			short = number + unit
		}
	}
	window, err := algo.ParseWindow([]byte(short))
	if err != nil {
		return 0, fmt.Errorf("%.64q is not a period: %w", text, err)
	}
	return window, nil
}

// Rate returns the rule's own rate.
func (r *Rule) Rate() Rate { return Rate{r.Limit.Count, r.Limit.Window} }

// LimitAt returns the rule's limit at another rate, for an override. The
// algorithm stays, so only a fixed-window rule takes a month.
//
// A burst that differs from the rule's count scales with the rate, so that the
// bucket takes as long to refill as before: a clamp shrinks it and a raise grows
// it. It stays large enough for one request, unless the rate is 0.
func (r *Rule) LimitAt(rate Rate) (algo.Limit, error) {
	old := r.Limit
	limit := algo.Limit{Kind: old.Kind, Count: rate.Count, Window: rate.Window, Capacity: rate.Count}
	if rate.Window == algo.Month && old.Kind != algo.FixedWindow {
		return algo.Limit{}, errors.New("a monthly limit needs fixed-window, and the rule is " + old.Kind.String())
	}
	if old.Capacity != old.Count && old.Count > 0 && rate.Count > 0 && rate.Window > 0 {
		burst := product(old.Capacity, rate.Count, int64(old.Window))
		burst.Quo(burst, product(old.Count, int64(rate.Window)))
		if limit.Capacity = algo.MaxCount; burst.IsInt64() {
			limit.Capacity = min(max(burst.Int64(), r.Cost), algo.MaxCount)
		}
	}
	return limit, limit.Validate()
}

func product(factors ...int64) *big.Int {
	p := big.NewInt(1)
	for _, f := range factors {
		p.Mul(p, big.NewInt(f))
	}
	return p
}
