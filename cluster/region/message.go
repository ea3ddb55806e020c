package region

import (
	"fmt"

	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/shard"
)

// A request is the name of the region that it is for, and any number of blocks.

// answer is the response to a request.
type answer struct {
	tenure  uint64
	wall    int64
	refused []int  // shards whose blocks were not taken whole
	reason  string // for one of them
}

func (a *answer) append(m wire.Message) []byte {
	m.Uint(a.tenure)
	m.Int(a.wall)
	m.Text(a.reason)
	m.Count(len(a.refused))
	for _, index := range a.refused {
		m.Count(index)
	}
	return m
}

func parseAnswer(data []byte) (answer, error) {
	r := wire.Read(data)
	a := answer{tenure: r.Uint(), wall: r.Int(), reason: r.Text()}
	for range r.Below(shard.Count + 1) {
		a.refused = append(a.refused, r.Below(shard.Count))
	}
	return a, r.Err()
}

// Accept passes other regions' usage to its owners. It must come before the
// transport serves. A region need not be among the remotes to be heard, so a new
// one can be added a node at a time.
func (x *Exchange) Accept(owners Owners) {
	x.config.Transport.Handle(link.Usage, func(_ string, request, response []byte) ([]byte, error) {
		blocks, err := x.parseRequest(request)
		if err != nil {
			return nil, err
		}
		var a answer
		for i, err := range owners.Deliver(blocks) {
			if err != nil {
				index, _, _ := blocks[i].Header()
				a.refused, a.reason = append(a.refused, index), err.Error()
			}
		}
		a.tenure, a.wall = owners.Tenure(), x.config.Now().Wall
		return a.append(response), nil
	})
}

func (x *Exchange) parseRequest(request []byte) (blocks []shard.Block, err error) {
	r := wire.Read(request)
	// A wrong address could otherwise have a region count its own usage twice.
	if to := r.Text(); to != x.config.Name {
		return nil, fmt.Errorf("the node there is in region %q, not %.64q", x.config.Name, to)
	}
	for r.More() {
		block := shard.Block(r.Bytes())
		if _, _, err := block.Header(); err != nil || len(blocks) == shard.Count {
			return nil, wire.ErrMalformed
		}
		blocks = append(blocks, block)
	}
	return blocks, r.Err()
}
