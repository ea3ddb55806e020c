package server

import (
	"strings"
	"time"
)

// fetchTimeout leaves an owner time to answer the node that is waiting for it.
const fetchTimeout = 250 * time.Millisecond

// fetchScriptFor comes before a command is run, while it holds no lock that matters.
func (x *executor) fetchScriptFor(cmd *entry, args [][]byte) {
	if x.server.Cluster != nil && strings.HasPrefix(cmd.Name, "evalsha") {
		x.fetchScript(args[1])
	}
}

// fetchScript asks the other nodes for a script that this one lacks: one that
// was loaded before it joined, or that came with EVAL. It may release the locks.
func (x *executor) fetchScript(sha []byte) {
	s := x.server
	if s.Cluster == nil || len(sha) != shaLength || s.scripts.Find(sha) != nil {
		return
	}
	_, errands := x.courier.broadcast(fetchTimeout, "@script", sha)
	for i := range errands {
		if body, err := errands[i].value(); err == nil && len(body.Data) > 0 {
			_, _ = s.scripts.Load(body.Data, true) // on failure the caller reports NOSCRIPT
			return
		}
	}
}

func scriptBody(x *executor) error {
	body := ""
	if s := x.server.scripts.Find(x.call.Args[1]); s != nil {
		body = s.Body()
	}
	x.out.BulkString(body)
	return nil
}

// onEveryNode repeats the running command on the other nodes, as far as they can
// be reached.
func (x *executor) onEveryNode() {
	if x.forwards() {
		x.courier.broadcast(forwardTimeout, string(x.call.Args[0]), x.call.Args[1:]...)
	}
}
