package regions

import (
	"context"
	"crypto/rand"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/bench/load"
)

// tick is how often calls are sent.
const tick = 10 * time.Millisecond

// customer is one key, with steady traffic in each region.
type customer struct {
	rule  *rule
	id    string
	rates []float64 // calls a second, by region
	most  []int     // if set, how many calls to stop at

	admitted, denied atomic.Int64
	unanswered       atomic.Int64 // these may or may not have been counted
}

func newCustomer(r *rule, rate float64, split []float64) *customer {
	c := &customer{rule: r, id: rand.Text()[:10]}
	for _, share := range split {
		c.rates = append(c.rates, rate*share)
	}
	return c
}

func (c *customer) request() []string {
	return []string{"RL.CHECK", "rule=" + c.rule.name, "customer=" + c.id}
}

// outcome is the sum of some customers' counts.
type outcome struct{ admitted, denied, unanswered int }

func sum(customers ...*customer) (o outcome) {
	for _, c := range customers {
		o.admitted += int(c.admitted.Load())
		o.denied += int(c.denied.Load())
		o.unanswered += int(c.unanswered.Load())
	}
	return o
}

type decision struct{ limited, limit, remaining int }

func readDecision(reply redcon.RESP) decision {
	var fields [6]int
	i := 0
	reply.ForEach(func(item redcon.RESP) bool {
		fields[i], i = int(item.Int()), i+1
		return i < len(fields)
	})
	return decision{fields[0], fields[1], fields[2]}
}

// drive sends the customers' calls for as long as during runs, and returns how
// long that was.
func (w *world) drive(ctx context.Context, customers []*customer, during func() error) (time.Duration, error) {
	ctx, stop := context.WithCancel(ctx)
	var senders sync.WaitGroup
	began := time.Now()
	for i, r := range w.regions {
		c := client{addr: r.node.Addr.String()}
		senders.Go(func() { c.send(ctx, i, customers) })
	}
	err := during()
	stop()
	senders.Wait()
	return time.Since(began), err
}

// client is one region's connection, which is made again after an error.
type client struct {
	addr  string
	conn  net.Conn
	input []byte
}

// send skips the ticks that it is late for, so that no rate is ever exceeded.
func (c *client) send(ctx context.Context, region int, customers []*customer) {
	defer c.close()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	sent := make([]int, len(customers))
	for ticks := 1; ctx.Err() == nil; ticks++ {
		var callers []*customer
		var requests []byte
		for i, who := range customers {
			due := int(who.rates[region] * float64(ticks) * tick.Seconds())
			if who.most != nil {
				due = min(due, who.most[region])
			}
			for ; sent[i] < due; sent[i]++ {
				callers, requests = append(callers, who), append(requests, load.Encode(who.request()...)...)
			}
		}
		for _, who := range c.exchange(requests, callers) {
			who.unanswered.Add(1)
		}
		<-ticker.C
	}
}

// exchange counts the replies, and returns the callers that got none.
func (c *client) exchange(requests []byte, callers []*customer) []*customer {
	var err error
	if c.conn == nil {
		if c.conn, err = net.Dial("tcp4", c.addr); err != nil {
			return nil // nothing was sent
		}
	}
	if err = c.conn.SetDeadline(time.Now().Add(patience)); err == nil {
		_, err = c.conn.Write(requests)
	}
	var chunk [16 << 10]byte
	for err == nil && len(callers) > 0 {
		size, reply := redcon.ReadNextRESP(c.input)
		switch {
		case size == 0:
			size, err = c.conn.Read(chunk[:])
			c.input = append(c.input, chunk[:size]...)
			continue
		case reply.Type != redcon.Array:
			callers[0].unanswered.Add(1)
		case readDecision(reply).limited == 0:
			callers[0].admitted.Add(1)
		default:
			callers[0].denied.Add(1)
		}
		c.input, callers = c.input[size:], callers[1:]
	}
	if err != nil {
		c.close()
	}
	return callers
}

func (c *client) close() {
	if c.conn != nil {
		_ = c.conn.Close()
	}
	c.conn, c.input = nil, nil
}
