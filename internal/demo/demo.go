// Package demo makes up the traffic of a small API, for the example policy: a
// crowd that behaves, and a few callers that do not. It imports nothing else from
// Sluice, and reaches the server as any client would.
package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

const tick = 20 * time.Millisecond

// counterScript is what a Redis limiter library might send. Sluice cannot see its verdict.
const counterScript = `local n = redis.call('INCR', KEYS[1]) if n == 1 then redis.call('EXPIRE', KEYS[1], 60) end return n`

// caller is one kind of traffic. Its rate, in calls a second, depends on the
// seconds since the start.
type caller struct {
	rate    func(at float64) float64
	command func() []string
}

var callers = []caller{
	// The crowd.
	{swell(900, 47), check("layer=edge route=/ ip=192.0.2.%d", among(250))},
	{swell(180, 31), check("layer=edge route=/ ip=198.51.100.%d", among(3))},
	{swell(500, 29), check("layer=app plan=free route=/orders api_key=k%d", func() int { return 1000 + rand.IntN(4000) })},
	{swell(450, 37), check("layer=app plan=pro route=/orders api_key=k%d", func() int { return 100 + rand.IntN(12) })},
	{swell(700, 53), always("RL.CHECK layer=app plan=pro route=/orders api_key=k42")},
	{swell(30, 19), check("layer=app plan=pro route=/search api_key=k%d", func() int { return 200 + rand.IntN(300) })},

	// A password guesser, a scraper, a free key in a loop, a busy search and an impatient export.
	{spells(520, 12, 30), always("RL.CHECK layer=edge route=/login ip=203.0.113.9")},
	{swell(140, 17), always("RL.CHECK layer=edge route=/products ip=2001:db8:bad::1")},
	{swell(210, 23), always("RL.CHECK layer=app plan=free route=/orders api_key=k7")},
	{swell(70, 13), always("RL.CHECK layer=app plan=pro route=/search api_key=k55")},
	{swell(25, 11), always("RL.CHECK layer=app plan=pro route=/export/csv api_key=k61")},

	// Services that give their own limits, or bring their own script.
	{swell(60, 41), always("CL.THROTTLE webhook:acme 20 30 1")},
	{swell(150, 43), func() []string {
		return []string{"EVAL", counterScript, "1", "legacy:user:" + strconv.Itoa(rand.IntN(500))}
	}},
}

// swell rises and falls about a rate, once in so many seconds.
func swell(rate, period float64) func(float64) float64 {
	return func(at float64) float64 { return rate * (1 + 0.25*math.Sin(2*math.Pi*at/period)) }
}

// spells is at the rate for the last few seconds of each period, and otherwise at a tenth of it.
func spells(rate, seconds, period float64) func(float64) float64 {
	return func(at float64) float64 {
		if math.Mod(at, period) < period-seconds {
			return rate / 10
		}
		return rate
	}
}

func among(n int) func() int { return func() int { return 1 + rand.IntN(n) } }

func check(fields string, pick func() int) func() []string {
	return func() []string { return strings.Fields("RL.CHECK " + fmt.Sprintf(fields, pick())) }
}

func always(command string) func() []string {
	return func() []string { return strings.Fields(command) }
}

// Run sends traffic to the server at address until the context ends or a call fails.
func Run(ctx context.Context, address string) error {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{address}, ForceSingleClient: true, DisableCache: true, DisableRetry: true})
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return err
	}
	ticker, start := time.NewTicker(tick), time.Now()
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		var batch rueidis.Commands
		for _, c := range callers {
			for range int(c.rate(time.Since(start).Seconds())*tick.Seconds() + rand.Float64()) {
				batch = append(batch, client.B().Arbitrary(c.command()...).Build())
			}
		}
		rand.Shuffle(len(batch), func(i, j int) { batch[i], batch[j] = batch[j], batch[i] })
		for _, reply := range client.DoMulti(ctx, batch...) {
			// An error reply is the server's to show: the user may have edited the policy.
			if err := reply.NonRedisError(); err != nil && ctx.Err() == nil {
				return err
			}
		}
	}
}
