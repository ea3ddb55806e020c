package differential

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/e2e/wire"
)

// A step is one command from one of two clients.
type step struct {
	client    int
	args      []string
	pipelined bool // the next step may be sent before this one is answered
}

// String writes the command as redis-cli would read it.
func (s step) String() string {
	words := make([]string, len(s.args))
	for i, arg := range s.args {
		words[i] = strconv.Quote(arg)
		if arg != "" && words[i] == `"`+arg+`"` && !strings.ContainsAny(arg, " '") {
			words[i] = arg
		}
	}
	return fmt.Sprintf("%c> %s", 'A'+s.client, strings.Join(words, " "))
}

func (s step) is(name string) bool { return strings.EqualFold(s.args[0], name) }

// play runs the steps on an emptied server and returns a reply for each.
func play(addr string, protocol int, steps []step) ([]wire.Reply, error) {
	var clients [2]*wire.Conn
	for i := range clients {
		conn, err := wire.Dial(addr)
		if err != nil {
			return nil, err
		}
		defer func() { _ = conn.Close() }()
		for _, args := range [][]string{{"HELLO", strconv.Itoa(protocol)}, {"FLUSHALL"}, {"SCRIPT", "FLUSH"}} {
			if reply, err := conn.Do(args...); err != nil {
				return nil, err
			} else if reply.Kind == wire.Error {
				return nil, fmt.Errorf("%s: %s", args, reply)
			}
		}
		clients[i] = conn
	}

	var replies []wire.Reply
	var batch [][]string
	for i, s := range steps {
		batch = append(batch, s.args)
		if s.pipelined && !s.is("SCAN") && i+1 < len(steps) && steps[i+1].client == s.client {
			continue
		}
		conn := clients[s.client]
		if err := conn.Send(batch...); err != nil {
			return replies, err
		}
		for range batch {
			reply, err := conn.Receive()
			if err == nil && len(replies) == i && s.is("SCAN") {
				reply, err = finishScan(conn, s.args, reply)
			}
			if err != nil {
				return replies, err
			}
			replies = append(replies, reply)
		}
		batch = nil
	}
	return replies, nil
}

// finishScan follows the cursor to its end and returns all pages as one.
func finishScan(conn *wire.Conn, args []string, all wire.Reply) (wire.Reply, error) {
	for pages := 0; len(all.Items) == 2 && all.Items[0].Text != "0"; pages++ {
		page, err := conn.Do(append([]string{"SCAN", all.Items[0].Text}, args[2:]...)...)
		if err != nil || len(page.Items) != 2 {
			return page, err
		}
		if pages > 1e5 {
			return page, fmt.Errorf("%q does not end", args)
		}
		page.Items[1].Items = append(all.Items[1].Items, page.Items[1].Items...)
		all = page
	}
	return all, nil
}
