package server

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/server/command"
)

// Some clients subscribe to a channel as they connect. There is no PUBLISH, so
// a subscription is only ever silent.
func pubsubCommands() []*entry {
	return inGroup("pubsub",
		row("subscribe", -2, "channel...", "Listens to channels, on which nothing is published.", subscribe).with(whileSubscribed|notInMulti),
		row("unsubscribe", -1, "[channel]...", "Stops listening.", unsubscribe).with(whileSubscribed|notInMulti),
	)
}

func subscribe(x *executor) error {
	c, channels := x.conn, x.call.Args[1:]
	if len(c.channels)+len(channels) > maxSubscriptions || slices.ContainsFunc(channels, func(name []byte) bool { return len(name) > maxLabel }) {
		return fmt.Errorf("ERR a connection can have at most %d channels, with names of at most %d bytes", maxSubscriptions, maxLabel)
	}
	if c.channels == nil {
		c.channels = map[string]struct{}{}
	}
	for _, channel := range channels {
		c.channels[string(channel)] = struct{}{}
		x.confirm("subscribe", channel)
	}
	return nil
}

func unsubscribe(x *executor) error {
	c, channels := x.conn, x.call.Args[1:]
	if len(channels) == 0 {
		channels = nil
		for _, channel := range slices.Sorted(maps.Keys(c.channels)) {
			channels = append(channels, []byte(channel))
		}
	}
	if len(channels) == 0 {
		x.confirm("unsubscribe", nil)
	}
	for _, channel := range channels {
		delete(c.channels, string(channel))
		x.confirm("unsubscribe", channel)
	}
	if len(c.channels) == 0 {
		c.channels = nil
	}
	return nil
}

func (x *executor) confirm(action string, channel []byte) {
	x.out.Push(3)
	x.out.BulkString(action)
	if channel == nil {
		x.out.Null()
	} else {
		x.out.Bulk(channel)
	}
	x.out.Int(int64(len(x.conn.channels)))
}

// interceptSubscribed applies RESP2's rules for a connection that has subscribed.
func (x *executor) interceptSubscribed(r *request) (done bool, err error) {
	switch {
	case r.command.Name == "ping" && len(r.args) <= 2:
		x.out.Array(2)
		x.out.BulkString("pong")
		x.out.Bulk(slices.Concat(r.args[1:]...))
		return true, nil
	case r.command.Name == "ping" || r.command.traits&whileSubscribed != 0:
		return false, nil
	}
	return true, command.Error("ERR Can't execute '" + r.command.Name +
		"': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
}
