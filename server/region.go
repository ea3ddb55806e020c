package server

import (
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/shard"
)

// regionOwners takes other regions' usage to the nodes of this cluster.
type regionOwners struct{ server *Server }

func (o regionOwners) Deliver(blocks []shard.Block) []error {
	if len(blocks) == 0 {
		return nil
	}
	x := o.server.borrowExecutor(0)
	defer x.release()
	c := &x.courier
	c.reset()
	for _, block := range blocks {
		index, _, _ := block.Header() // it has been checked
		c.add(index, c.encode("@usage", block))
	}
	c.deliver()
	errs := make([]error, len(blocks))
	for i := range errs {
		_, errs[i] = c.errands[i].value()
	}
	return errs
}

func (o regionOwners) Tenure() uint64 {
	routes, sum := o.server.Cluster.Routes(), xxhash.New()
	var m wire.Message
	for index := range shard.Count {
		m = m[:0]
		if m.Uint(routes.Epoch(index)); routes.Owner(index) >= 0 {
			m.Text(routes.Members[routes.Owner(index)].Name)
		}
		_, _ = sum.Write(m) // it never fails
	}
	return sum.Sum64()
}

// takeUsage is the owner's side of Deliver.
func takeUsage(x *executor) error {
	block := shard.Block(x.call.Args[1])
	index, _, err := block.Header()
	if err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	x.tx.Lock(index)
	if err := x.checkServed(); err != nil {
		return err
	}
	if err := x.tx.TakeLedgers(block); err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	return x.ok()
}

func (s *Server) regionsInfo() []field {
	if s.Regions == nil {
		return nil
	}
	fields := []field{{"region", s.Regions.Name()}, number("unshared_units", s.Keyspace.Unshared())}
	for _, l := range s.Regions.Links() {
		value := fmt.Sprintf("state=%s,lag_ms=%d,rtt_ms=%d,skew_ms=%d,shards_behind=%d,sent_bytes=%d,address=%s",
			[...]string{"down", "up"}[flag(l.Up)], l.Lag.Milliseconds(), l.RoundTrip.Milliseconds(), l.Skew.Milliseconds(),
			l.Behind, l.SentBytes, l.Addr)
		if l.Err != nil {
			value += ",error=" + strconv.Quote(l.Err.Error())
		}
		fields = append(fields, field{"region_" + l.Region, value})
	}
	return fields
}
