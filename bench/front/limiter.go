// Package front is what a Go service writes to keep its limits in Redis: a
// limiter on rueidis, and a minimal HTTP handler over it. They are the rivals of
// Sluice's Go client and of /v1/check. It imports load.
package front

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/bench/load"
)

// Limiter decides with INCREX, or with a script that replies with limited,
// remaining and retry.
type Limiter struct {
	rueidis.Client
	limit  int64
	call   load.Call
	serial atomic.Int64
}

// Dial pipelines all calls on one connection, as Sluice's client does. Without the
// flush delay, rueidis on one core writes nearly every call on its own.
func Dial(addr netip.AddrPort, limit int64, call load.Call) (*Limiter, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{addr.String()}, ForceSingleClient: true, DisableCache: true, AlwaysPipelining: true, PipelineMultiplex: -1,
		MaxFlushDelay: 20 * time.Microsecond,
	})
	return &Limiter{Client: client, limit: limit, call: call}, err
}

// Allow makes the call with id in place of load.Key.
func (l *Limiter) Allow(ctx context.Context, id string) (remaining int64, allowed bool, err error) {
	if len(l.call) == 1 {
		return l.read(l.Do(ctx, l.build(l.call[0].Args, id)))
	}
	commands := make(rueidis.Commands, len(l.call))
	for i, c := range l.call {
		commands[i] = l.build(c.Args, id)
	}
	remaining, allowed = l.limit, true
	for _, result := range l.DoMulti(ctx, commands...) {
		left, ok, err := l.read(result)
		if err != nil {
			return 0, false, err
		}
		remaining, allowed = min(remaining, left), allowed && ok
	}
	return remaining, allowed, nil
}

func (l *Limiter) build(args []string, id string) rueidis.Completed {
	command := l.B().Arbitrary(args[0])
	for _, arg := range args[1:] {
		if prefix, found := strings.CutSuffix(arg, load.Key); found {
			arg = prefix + id
		} else if arg == load.Serial {
			arg = strconv.FormatInt(l.serial.Add(1), 10)
		}
		command = command.Args(arg)
	}
	return command.Build()
}

func (l *Limiter) read(result rueidis.RedisResult) (remaining int64, allowed bool, err error) {
	reply, err := result.AsIntSlice()
	switch {
	case err != nil:
		return 0, false, err
	case len(reply) == 2:
		return l.limit - reply[0], reply[1] == 1, nil
	case len(reply) == 3:
		return reply[1], reply[0] == 0, nil
	}
	return 0, false, fmt.Errorf("unexpected reply %v", reply)
}
