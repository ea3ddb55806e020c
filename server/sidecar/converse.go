package sidecar

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/server/command"
)

// converse answers what Redis clients send before and between their calls.
func (c *conn) converse(args [][]byte) error {
	name, args := args[0], args[1:]
	is := func(keyword string, least, most int) bool {
		return command.Is(name, keyword) && least <= len(args) && len(args) <= most
	}
	switch {
	case is("PING", 0, 0):
		c.out.Status("PONG")
	case is("PING", 1, 1), is("ECHO", 1, 1):
		c.out.Bulk(args[0])
	case is("HELLO", 0, 6):
		return c.hello(args)
	case is("INFO", 0, requestLimits.Args):
		c.out.Verbatim(info(c.Client.Stats()))
	case is("QUIT", 0, 0):
		c.closing = true
		c.out.Status("OK")
	case is("SELECT", 1, 1) && string(args[0]) == "0",
		is("CLIENT", 2, 3) && (command.Is(args[0], "SETNAME") || command.Is(args[0], "SETINFO") || command.Is(args[0], "TRACKING")):
		c.out.Status("OK")
	case is("SELECT", 1, 1):
		return command.Error("ERR the sidecar's database is the one in its --upstream URL")
	case is("AUTH", 1, 2):
		return errNoPassword
	case is("CLUSTER", 1, 2):
		return command.Error("ERR This instance has cluster support disabled")
	default:
		return fmt.Errorf("ERR unknown command %s: the sidecar serves only the limiter commands", command.Quote(name))
	}
	return nil
}

const errNoPassword command.Error = "ERR AUTH called without any password configured: the sidecar's --upstream URL holds Sluice's"

func (c *conn) hello(args [][]byte) error {
	if len(args) > 1 && command.Is(args[1], "AUTH") {
		return errNoPassword
	}
	if len(args) > 0 {
		if string(args[0]) != "2" && string(args[0]) != "3" {
			return command.Error("NOPROTO unsupported protocol version")
		}
		c.out.UseRESP3(string(args[0]) == "3")
	}
	texts := []string{"server", "redis", "version", redisVersion, "mode", "standalone", "role", "master"}
	c.out.Map(len(texts)/2 + 2)
	for _, text := range texts {
		c.out.BulkString(text)
	}
	c.out.BulkString("proto")
	if c.out.RESP3() {
		c.out.Int(3)
	} else {
		c.out.Int(2)
	}
	c.out.BulkString("modules")
	c.out.Array(0)
	return nil
}

// redisVersion is what the server claims too. Clients choose features by it.
const redisVersion = "8.8.0"

func info(stats client.Stats) string {
	var text strings.Builder
	fmt.Fprintf(&text, "# Server\r\nredis_version:%s\r\nredis_mode:standalone\r\nloading:0\r\n\r\n# Sidecar\r\n", redisVersion)
	fmt.Fprintf(&text, "fleet_size:%d\r\npolicy_hash:%s\r\nhot_keys:%d\r\nunavailable:%d\r\n",
		stats.FleetSize, stats.PolicyHash, stats.HotKeys, stats.Unavailable)
	for source := range stats.Allowed {
		fmt.Fprintf(&text, "allowed_%s:%d\r\ndenied_%[1]s:%[3]d\r\n", client.Source(source), stats.Allowed[source], stats.Denied[source])
	}
	for i, node := range stats.Nodes {
		fmt.Fprintf(&text, "node%d:addr=%s,up=%t,trips=%d\r\n", i, node.Addr, node.Up, node.Trips)
	}
	return text.String()
}
