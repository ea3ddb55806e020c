package server

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/hot"
	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/server/command"
)

const (
	defaultHotKeys = 10
	// MaxHotKeys is the most keys in each list of HotKeys.
	MaxHotKeys = 256
)

// HotKey is a key with many calls, or many denials.
type HotKey struct {
	Name  string // one over 128 bytes is cut, and ends in "..."
	Rate  int64  // a second, estimated over the last few
	Split bool   // some of its calls are decided away from its owner
}

// HotKeys is the busiest and the most denied keys, each with the highest rate first.
type HotKeys struct{ Busiest, Denied []HotKey }

func (h *HotKeys) lists() [2]*[]HotKey { return [...]*[]HotKey{&h.Busiest, &h.Denied} }

// HotKeys returns at most n keys in each list, from all the nodes that answer.
func (s *Server) HotKeys(n int) HotKeys {
	x := s.borrowExecutor(0)
	defer x.release()
	return x.hotKeys(n)
}

func hotCommands() []*entry {
	return inGroup("limiter", leaseCommand(),
		row("rl.hotkeys", -1, "[COUNT count]", "Lists the busiest keys and the most denied.", listHotKeys).with(notInMulti))
}

func listHotKeys(x *executor) error {
	count := int64(defaultHotKeys)
	if args := x.call.Args[1:]; len(args) > 0 {
		if len(args) != 2 || !command.Is(args[0], "COUNT") {
			return command.ErrSyntax
		}
		if count, _ = num.ParseInt(args[1]); count < 1 || count > MaxHotKeys {
			return fmt.Errorf("ERR COUNT must be from 1 to %d", MaxHotKeys)
		}
	}
	keys := x.hotKeys(int(count))
	x.out.Map(2)
	for i, list := range keys.lists() {
		x.out.BulkString([...]string{"busiest", "denied"}[i])
		x.out.Array(len(*list))
		for _, key := range *list {
			x.out.Map(3)
			x.textField("key", key.Name)
			x.intField("rate", key.Rate)
			x.intField("split", int64(flag(key.Split)))
		}
	}
	return nil
}

func (x *executor) hotKeys(n int) (all HotKeys) {
	if x.server.Cluster == nil {
		all = x.ownHotKeys()
	} else {
		_, errands := x.courier.broadcast(forwardTimeout, "@hotkeys")
		for i := range errands {
			if value, err := errands[i].value(); err == nil {
				all.addEncoded(value.Data)
			}
		}
	}
	for _, list := range all.lists() {
		slices.SortStableFunc(*list, func(a, b HotKey) int { return cmp.Compare(b.Rate, a.Rate) })
		*list = (*list)[:min(n, len(*list))]
	}
	return all
}

func (x *executor) ownHotKeys() (own HotKeys) {
	h, now := x.server.hot, x.tx.Now().Mono
	for i, sketch := range [...]*hot.Sketch{h.busiest, h.denied} {
		list := own.lists()[i]
		for _, key := range sketch.Top(MaxHotKeys, now) {
			split := !key.Cut && (x.tx.Leased([]byte(key.Name)) || h.table != nil && h.table.Split(key.Name, now))
			if key.Cut {
				key.Name += "..."
			}
			*list = append(*list, HotKey{key.Name, int64(math.Round(key.Rate)), split})
		}
	}
	return own
}

// sendHotKeys replies to a peer with this node's lists.
func sendHotKeys(x *executor) error {
	own := x.ownHotKeys()
	x.message = x.message[:0]
	for _, list := range own.lists() {
		x.message.Count(len(*list))
		for _, key := range *list {
			x.message.Text(key.Name)
			x.message.Int(key.Rate)
			x.message.Bool(key.Split)
		}
	}
	x.out.Bulk(x.message)
	return nil
}

// addEncoded adds another node's rates.
func (h *HotKeys) addEncoded(data []byte) {
	r := wire.Read(data)
	for _, list := range h.lists() {
		places := make(map[string]int, len(*list))
		for i, key := range *list {
			places[key.Name] = i
		}
		for range r.Below(MaxHotKeys + 1) {
			key := HotKey{r.Text(), r.Int(), r.Bool()}
			if i, known := places[key.Name]; known {
				(*list)[i].Rate += key.Rate
				(*list)[i].Split = (*list)[i].Split || key.Split
			} else if r.Err() == nil {
				*list = append(*list, key)
			}
		}
	}
}
