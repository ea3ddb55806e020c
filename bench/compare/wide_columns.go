package compare

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/report"
)

// column is a way to put a row's job to a server.
type column struct {
	name                            string
	keys, keyBytes, conns, pipeline int
	pick                            func(keys int) load.Keys
	skewed, brief                   bool
	settle                          time.Duration // of load before Sluice is measured
	fits                            func(row) bool
	open                            func(*stage, context.Context) error
}

// baseColumn settles quickly: each save finds every key changed, as the first does.
func (b *bench) baseColumn() column {
	return column{
		keys: 100_000, keyBytes: 17, conns: b.conns, pipeline: b.pipeline, pick: load.Uniform, settle: savePeriod / 3,
		fits: func(row) bool { return true }, open: (*stage).overRESP2,
	}
}

func (b *bench) vary(name string, change func(*column)) column {
	c := b.baseColumn()
	c.name = name
	change(&c)
	return c
}

// terms sets a limit that the busiest key cannot reach, since denials cost less.
func (b *bench) terms(c column) terms {
	const fastest = 10e6 // calls a second
	share := 1 / float64(c.keys)
	if c.skewed {
		share = 1 / math.Log(float64(c.keys))
	}
	seconds := b.seconds*float64(b.rounds) + 2
	return terms{limit: quota(max(limit, math.Ceil(share*fastest*seconds))), keyBytes: c.keyBytes, brief: c.brief}
}

const (
	interfacesNote = "Forwarded is three nodes with standbys, called at one of them, and Direct is the same called at each key's owner; " +
		"both are against a primary and a replica, and count every process. HTTP is unpipelined, against a net/http handler and Redis. " +
		"Go client counts the client too, against rueidis. A peer that needs Lua for a job runs the same script in the Lua column."
	shapesNote = "The same ratios. Under Expiry every call makes its key, which dies 20 ms later. 5,000 conns has a pipeline of 4."
)

func (b *bench) interfaces() []column {
	via := func(name string, open func(*stage, context.Context) error, fits func(row) bool) column {
		return b.vary(name, func(c *column) { c.open, c.fits = open, fits })
	}
	slow := func(c column) column {
		c.pipeline, c.settle = 1, savePeriod
		return c
	}
	every := b.baseColumn().fits
	return []column{
		via("RESP2", (*stage).overRESP2, every),
		via("RESP3", (*stage).overRESP3, every),
		via("TLS", (*stage).overTLS, every),
		via("MULTI", (*stage).inMulti, every),
		via("Lua", (*stage).inLua, func(r row) bool { return r.own.script == "" }),
		via("Forwarded", (*stage).forwarded, every),
		via("Direct", (*stage).direct, func(r row) bool { return !r.manyKeys }),
		slow(via("HTTP", (*stage).overHTTP, func(r row) bool { return r.byPolicy.call != nil })),
		slow(via("Go client", (*stage).throughClient, func(r row) bool { return r.byClient != nil })),
	}
}

func (b *bench) shapes() []column {
	most := slices.Max(b.sizes)
	return []column{
		b.vary("1,000 keys", func(c *column) { c.keys = 1000 }),
		b.vary(fmt.Sprintf("%gM keys", float64(most)/1e6), func(c *column) {
			c.keys, c.settle, c.fits = most, 3*savePeriod, func(r row) bool { return r.small }
		}),
		b.vary("8-byte keys", func(c *column) { c.keyBytes = 8 }),
		b.vary("200-byte keys", func(c *column) { c.keyBytes = 200 }),
		b.vary("Zipf", func(c *column) { c.pick, c.skewed = load.Zipf, true }),
		b.vary("Expiry", func(c *column) { c.keys, c.pick, c.brief, c.settle = 250_000, load.InTurn, true, savePeriod }),
		b.connections(1, b.pipeline), b.connections(1, 1), b.connections(5000, 4), b.connections(5000, 1),
	}
}

func (b *bench) connections(conns, pipeline int) column {
	name := report.Count(conns) + " conn"
	if conns > 1 {
		name += "s"
	}
	if pipeline == 1 {
		name += " unpipelined"
	}
	return b.vary(name, func(c *column) { c.conns, c.pipeline, c.settle = conns, pipeline, savePeriod })
}
