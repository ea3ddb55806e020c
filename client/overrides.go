package client

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/client/internal/upstream"
	"github.com/sluice/sluice/internal/nodeinfo"
	"github.com/sluice/sluice/policy"
)

const (
	// pausePerOverride spaces out the fetches of a long list, which every gateway
	// makes at each change. The longest is fetched once in ten seconds.
	pausePerOverride = time.Millisecond
	blindPause       = 5 * time.Second
)

var errBadOverrides = errors.New("the reply to RL.OVERRIDE LIST is malformed")

// overrides are the limits that stand in for a rule's, by counter key. Sluice
// applies its own: a gateway needs them for its headers and for an outage.
type overrides map[string]override

type override struct {
	rate policy.Rate
	ends int64
	// limit is the rate under this rule, worked out ahead since that allocates.
	rule  *policy.Rule
	limit algo.Limit
}

// limitUnder is the rule's own limit if the rate does not suit it.
func limitUnder(rule *policy.Rule, rate policy.Rate) algo.Limit {
	if limit, err := rule.LimitAt(rate); err == nil {
		return limit
	}
	return rule.Limit
}

// limitOf returns the limit in force on a counter.
func (c *Client) limitOf(match *policy.Match) algo.Limit {
	switch o, found := (*c.overrides.Load())[string(match.Key)]; {
	case !found || o.ends <= c.now():
		return match.Rule.Limit
	case o.rule != match.Rule:
		return limitUnder(match.Rule, o.rate)
	default:
		return o.limit
	}
}

func (f *follower) fetchOverrides(ctx context.Context, node *upstream.Node, info nodeinfo.Fields) error {
	rules, count, hash := f.policy.Load(), info.Number("policy_overrides"), info["policy_overrides_hash"]
	version, pause := [...]string{info["policy_hash"], hash}, time.Duration(count)*pausePerOverride
	switch {
	case count == 0:
		f.overrides.Store(new(overrides))
		f.overridesVersion = [2]string{}
		return nil
	case rules == nil || time.Now().Before(f.overridesDue):
		return nil
	case hash == "": // a server of an earlier release does not say when they change
		pause = max(pause, blindPause)
	case version == f.overridesVersion:
		return nil
	}
	reply, err := f.nodes.Aside(ctx, node, "RL.OVERRIDE", "LIST")
	if f.overridesDue = time.Now().Add(pause); err != nil {
		return err
	}
	all, err := readOverrides(&reply, rules, f.now())
	if err == nil {
		f.overrides.Store(&all)
		f.overridesVersion = version
	}
	return err
}

func readOverrides(reply *rueidis.RedisMessage, rules *policy.Policy, now int64) (overrides, error) {
	items, err := reply.ToArray()
	if err != nil {
		return nil, errBadOverrides
	}
	all := make(overrides, len(items))
	for i := range items {
		fields, _ := items[i].AsMap() // what is missing fails below
		text := func(name string) string {
			value := fields[name]
			text, _ := value.ToString()
			return text
		}
		rate, rateErr := policy.ParseRate(text("limit"))
		ttl := fields["ttl"]
		seconds, ttlErr := ttl.ToInt64()
		if rateErr != nil || ttlErr != nil {
			return nil, errBadOverrides
		}
		o := override{rate: rate, ends: math.MaxInt64, rule: rules.Rule(text("rule"))}
		if 0 <= seconds && seconds < (math.MaxInt64-now)/int64(time.Second) {
			o.ends = now + seconds*int64(time.Second)
		}
		if o.rule != nil {
			o.limit = limitUnder(o.rule, rate)
		}
		all[text("key")] = o
	}
	return all, nil
}
