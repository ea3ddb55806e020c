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

// pausePerOverride spaces out the fetches of a long list, which every gateway
// makes at each change. The longest is fetched once in ten seconds.
const pausePerOverride = time.Millisecond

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
	// A server of an earlier release tells only their number.
	rules, version := f.policy.Load(), [...]string{info["policy_hash"], info["policy_overrides"], info["policy_overrides_hash"]}
	pause := time.Duration(len(*f.overrides.Load())) * pausePerOverride
	if rules == nil || info["policy_overrides"] == "" || version == f.overridesVersion || time.Since(f.overridesFetched) < pause {
		return nil
	}
	reply, err := node.Do(ctx, "RL.OVERRIDE", "LIST")
	if err != nil {
		return err
	}
	all, err := readOverrides(&reply, rules, f.now())
	if err == nil {
		f.overrides.Store(&all)
		f.overridesVersion, f.overridesFetched = version, time.Now()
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
