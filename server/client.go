package server

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/server/command"
)

const errClientName command.Error = "ERR Client names cannot contain spaces, newlines or special characters."

func clientCommands() []*entry {
	return []*entry{family("client", "connection", "Describes and manages connections.",
		row("id", 2, "", "Gives the connection's number.", clientID),
		row("setname", 3, "name", "Names the connection.", clientSetName),
		row("getname", 2, "", "Gives the connection's name.", clientGetName),
		row("setinfo", 4, "<LIB-NAME name|LIB-VER version>", "Records which library is calling.", clientSetInfo),
		row("info", 2, "", "Describes the connection.", clientInfo),
		row("list", 2, "", "Describes every connection.", clientList),
		row("kill", 4, "<ID id|ADDR address>", "Closes a connection.", clientKill),
		row("tracking", -3, "<ON OPTIN|OFF>", "Accepts the handshake of a client that could cache replies.", clientTracking),
		row("caching", 3, "<YES|NO>", "Fails: no invalidations are sent, so no reply may be cached.", clientCaching),
	)}
}

// clientLabel is what a client has said about itself.
type clientLabel struct{ name, library, version string }

func (c *conn) relabel(change func(*clientLabel)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.label)
}

// isLabel reports whether text can stand as one word of CLIENT LIST.
func isLabel(text []byte) bool {
	return len(text) <= maxLabel && !slices.ContainsFunc(text, func(c byte) bool { return c <= ' ' || c > '~' })
}

func (c *conn) describe(now int64) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d user=default lib-name=%s lib-ver=%s tot-cmds=%d\n",
		c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), c.label.name, (now-c.opened)/int64(time.Second),
		c.label.library, c.label.version, c.stats.commands.Load())
}

func clientID(x *executor) error {
	x.out.Int(x.conn.id)
	return nil
}

func clientSetName(x *executor) error {
	name := x.call.Args[2]
	if !isLabel(name) {
		return errClientName
	}
	x.conn.relabel(func(l *clientLabel) { l.name = string(name) })
	return x.ok()
}

func clientGetName(x *executor) error {
	if name := x.conn.label.name; name == "" {
		x.out.Null()
	} else {
		x.out.BulkString(name)
	}
	return nil
}

func clientSetInfo(x *executor) error {
	field, value := x.call.Args[2], x.call.Args[3]
	isName := command.Is(field, "LIB-NAME")
	if !isName && !command.Is(field, "LIB-VER") {
		return command.Error("ERR Unrecognized option " + command.Quote(field))
	}
	if !isLabel(value) {
		return command.Error("ERR " + string(field) + " cannot contain spaces, newlines or special characters.")
	}
	x.conn.relabel(func(l *clientLabel) {
		if isName {
			l.library = string(value)
		} else {
			l.version = string(value)
		}
	})
	return x.ok()
}

func clientInfo(x *executor) error {
	x.out.Verbatim(x.conn.describe(x.tx.Now().Mono))
	return nil
}

func clientList(x *executor) error {
	var conns []*conn
	x.server.eachConn(func(c *conn) { conns = append(conns, c) })
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	var list strings.Builder
	for _, c := range conns {
		list.WriteString(c.describe(x.tx.Now().Mono))
	}
	x.out.Verbatim(list.String())
	return nil
}

func clientKill(x *executor) error {
	byID, want := command.Is(x.call.Args[2], "ID"), string(x.call.Args[3])
	if !byID && !command.Is(x.call.Args[2], "ADDR") {
		return command.ErrSyntax
	}
	var killed int64
	x.server.eachConn(func(c *conn) {
		have := c.socket.RemoteAddr().String()
		if byID {
			have = strconv.FormatInt(c.id, 10)
		}
		if have == want && c != x.conn {
			c.stop()
			killed++
		}
	})
	x.out.Int(killed)
	return nil
}

const errNoCaching command.Error = "ERR client-side caching is not supported: counters change too often to cache"

// clientTracking accepts only the mode in which nothing is cached until CLIENT
// CACHING asks. rueidis cannot connect without it.
func clientTracking(x *executor) error {
	args := x.call.Args[2:]
	optIn := slices.ContainsFunc(args, func(arg []byte) bool { return command.Is(arg, "OPTIN") })
	switch {
	case command.Is(args[0], "OFF"):
	case !command.Is(args[0], "ON"):
		return command.ErrSyntax
	case !optIn:
		return errNoCaching
	}
	return x.ok()
}

func clientCaching(*executor) error { return errNoCaching }
