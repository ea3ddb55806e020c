package server_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestConnectionCommands(t *testing.T) {
	playAll(t, map[string]string{
		"basics": `
			pInG -> PONG
			PING "a b" -> a b
			PING a b -> (error) ERR wrong number of arguments for 'ping' command
			ECHO -> (error) ERR wrong number of arguments for 'echo' command
			wait 1.5s
			TIME -> 1832976001 500000
			step 1h
			TIME -> 1832979601 500000
			SELECT 15 -> OK
			SELECT 16 -> (error) ERR DB index is out of range
			SELECT x -> (error) ERR value is not an integer or out of range`,
		"unknown commands": `
			NOSUCH a "b\r\n+c" -> (error) ERR unknown command 'NOSUCH', with args beginning with: 'a' 'b  +c' ...
			"" -> (error) ERR unknown command ''...
			CLIENT NOSUCH -> (error) ERR unknown subcommand 'NOSUCH'. Try CLIENT HELP.
			CLIENT -> (error) ERR wrong number of arguments for 'client' command
			CLUSTER SLOTS -> (error) ERR This instance has cluster support disabled
			SAVE -> (error) ERR nothing is saved, since --persist is off`,
		"HELLO": `
			HELLO -> server redis version 8.8.0 proto 2 id 1 mode standalone role master modules []
			HELLO 4 -> (error) NOPROTO ...
			HELLO 3 SETNAME "a b" -> (error) ERR Client names ...
			HELLO 3 AUTH default -> (error) ERR Syntax error ...
			HELLO -> server redis version 8.8.0 proto 2 ...
			HELLO 3 SETNAME gateway -> server redis version 8.8.0 proto 3 ...
			CLIENT GETNAME -> gateway
			RESET -> RESET
			CLIENT GETNAME -> (nil)
			HELLO -> server redis version 8.8.0 proto 2 ...`,
		"CLIENT": `
			CLIENT ID -> 1
			CLIENT SETNAME "a\nb" -> (error) ERR Client names ...
			CLIENT SETINFO LIB-NAME "a b" -> (error) ERR LIB-NAME cannot contain ...
			CLIENT SETINFO COLOUR red -> (error) ERR Unrecognized option 'COLOUR'
			CLIENT TRACKING ON OPTIN -> OK
			CLIENT TRACKING ON -> (error) ERR client-side caching is not supported...
			CLIENT CACHING YES -> (error) ERR client-side caching is not supported...
			CLIENT HELP -> ID ...`,
		"CONFIG": `
			CONFIG GET MAXMEMORY* databases -> databases 16 maxmemory 0 maxmemory-policy noeviction
			CONFIG SET maxmemory 1 -> (error) ERR CONFIG SET is not supported...`,
		"subscriptions": `
			SUBSCRIBE news -> subscribe news 1
			PING hi -> pong hi
			GET k -> (error) ERR Can't execute 'get'...
			UNSUBSCRIBE -> unsubscribe news 0
			UNSUBSCRIBE -> unsubscribe (nil) 0
			PING -> PONG`,
		"COMMAND": `
			COMMAND INFO cl.throttle nosuch -> [cl.throttle -5 [write] 1 1 1 [] [] [] []] (nil)
			COMMAND INFO rl.all -> [rl.all -5 [write movablekeys] 2 2 1 ...
			COMMAND INFO MGET -> [mget -2 [readonly] 1 -1 1 ...
			COMMAND INFO client|id -> [client|id 2 ...
			COMMAND GETKEYS RL.ALL FW.CHECK a 1 1 AND TB.CHECK and 1 1 -> a and
			COMMAND GETKEYS EVAL script 2 a b c -> a b
			COMMAND GETKEYS MSET a 1 b 2 -> a b
			COMMAND GETKEYS PING -> (error) ERR The command has no key arguments
			COMMAND GETKEYS FW.CHECK -> (error) ERR Invalid number of arguments ...`,
	})
}

func TestCommandDocsDescribeArguments(t *testing.T) {
	c := start(t).dial()
	has(t, c.do("COMMAND DOCS nosuch TB.CHECK"), "tb.check [summary ", "group limiter arguments [[name key type key] "+
		"[name limit type string] [name window type string] [name cost type string flags [optional]] "+
		"[name capacity type string token BURST flags [optional]] [name refund type pure-token token REFUND flags [optional]] ")
	has(t, c.do("COMMAND DOCS client|kill"), "type oneof arguments [[name id type string token ID] [name address type string token ADDR]]")
	has(t, c.do("COMMAND DOCS rl.all"), "type block flags [optional multiple]")
}

// A wrong count in a header would leave the replies out of step with the requests.
func TestEveryCommandIsDescribedAndSurvivesAnyArity(t *testing.T) {
	n := start(t)
	c := n.dial()
	names := strings.Fields(c.do("COMMAND LIST"))
	c.want("COMMAND COUNT", strconv.Itoa(len(names)))
	for _, hello := range []string{"HELLO 2", "HELLO 3"} {
		replies := c.pipeline(hello, "COMMAND", "COMMAND DOCS", "PING")
		equal(t, replies[3], "PONG")
		for _, name := range names {
			has(t, replies[1], "["+name+" ")
			has(t, replies[2], name+" [summary ")
		}
	}
	for _, name := range names {
		if slices.Contains([]string{"quit", "multi", "auth", "subscribe", "unsubscribe"}, name) {
			continue // each changes how the next command is answered
		}
		for args := range 8 {
			if got := c.pipeline(name+strings.Repeat(" 1", args), "ECHO next")[1]; got != "next" {
				t.Fatalf("%s with %d arguments was followed by %s", name, args, got)
			}
		}
	}
}

func TestProtocolAndDatabaseBelongToTheConnection(t *testing.T) {
	n := start(t)
	modern, plain := n.dial(), n.dial()
	equal(t, modern.pipeline("HELLO 3", "INCR k", "SELECT 1", "INCR k")[3], "1")
	for range 10 {
		for c, want := range map[*client]string{modern: "_\r\n", plain: "$-1\r\n"} {
			c.send("GET absent\r\n")
			got, _ := c.in.ReadString('\n')
			equal(t, got, want)
		}
		modern.do("INCR k")
		plain.want("GET k", "1")
	}
}

func TestEmptyRequestsGetNoReply(t *testing.T) {
	start(t).dial().want(strings.Repeat("\r\n*0\r\n*-1\r\n", 500)+"PING", "PONG")
}

func TestNothingRunsAfterQuit(t *testing.T) {
	n := start(t)
	equal(t, strings.Join(n.dial().pipeline("INCR k", "QUIT", "INCR k"), " "), "1 OK "+closed)
	n.dial().want("GET k", "1")
}

func TestClientListAndKill(t *testing.T) {
	n := start(t)
	c, other := n.dial(), n.dial()
	other.pipeline("CLIENT SETNAME gateway", "CLIENT SETINFO LIB-NAME lib", "CLIENT SETINFO lib-ver 1.0")
	n.pass(7 * time.Second)
	has(t, c.do("CLIENT LIST"), "id=1 ", "\nid=2 addr="+other.LocalAddr().String(), " name=gateway age=7 ", " lib-name=lib lib-ver=1.0 ")
	has(t, other.do("CLIENT INFO"), "id=2 ")
	c.want("CLIENT KILL ID 99", "0")
	c.want("CLIENT KILL ADDR "+other.LocalAddr().String(), "1")
	equal(t, other.reply(), closed)
}

func TestInfo(t *testing.T) {
	n := start(t)
	c := n.dial()
	c.pipeline("INCR a", "SELECT 3", "INCR a", "INCR b", "NOSUCH")
	n.pass(time.Minute)
	has(t, c.do("INFO"), "# Server\r\n", "sluice_version:v1.2.3\r\n", "uptime_in_seconds:60\r\n",
		"total_commands_processed:5\r\n", "total_error_replies:1\r\n", "loading:0\r\n", "cluster_enabled:0\r\n")
	c.want("INFO keyspace", "# Keyspace\r\ndb0:keys=1,expires=0,avg_ttl=0\r\ndb3:keys=2,expires=0,avg_ttl=0\r\n")
	c.want("INFO nosuch", "")
}
