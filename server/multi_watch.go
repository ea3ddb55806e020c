package server

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/shard"
)

// watch is WATCH on a node of its own. For a cluster, see watchAcross.
func watch(x *executor) error {
	c := x.conn
	if err := c.checkWatch(0); err != nil {
		return err
	}
	for i := range x.call.Keys {
		key := &x.call.Keys[i]
		if slices.ContainsFunc(c.watches, func(w *shard.Watch) bool { return w.Key.Equal(key) }) {
			continue
		}
		if err := c.checkWatch(len(c.watches) + 1); err != nil {
			return err
		}
		c.watches = append(c.watches, x.tx.Watch(key))
	}
	return x.ok()
}

func (c *conn) checkWatch(keys int) error {
	switch {
	case c.multi != nil:
		return command.Error("ERR WATCH inside MULTI is not allowed")
	case keys > maxWatches:
		return fmt.Errorf("ERR a connection can watch at most %d keys", maxWatches)
	}
	return nil
}

func unwatch(x *executor) error {
	if x.conn.multi == nil { // inside EXEC they are about to go anyway
		x.dropWatches()
	}
	return x.ok()
}

func (x *executor) dropWatches() {
	for _, w := range x.conn.watches {
		x.tx.Lock(w.Key.Shard())
		x.tx.Unwatch(w)
	}
	x.conn.watches, x.conn.expected = nil, nil
}
