package server

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/cluster"
)

const (
	// fetchTimeout leaves an owner time to answer the node that is waiting for it.
	fetchTimeout = 250 * time.Millisecond
	// spreadInterval is how often a node looks for members that lack its scripts.
	spreadInterval = 100 * time.Millisecond
	// spreadBytes is as much source as a member can compile well within forwardTimeout.
	spreadBytes = 64 << 10
	maxSupplied = 1024
)

// fetchScriptFor comes before a command is run, while it holds no lock that matters.
func (x *executor) fetchScriptFor(cmd *entry, args [][]byte) {
	if x.server.Cluster != nil && strings.HasPrefix(cmd.Name, "evalsha") {
		x.fetchScript(args[1])
	}
}

// fetchScript asks the other nodes for a script that this one lacks: one that
// came with EVAL, or has yet to be spread here. It may release the locks.
func (x *executor) fetchScript(sha []byte) {
	s := x.server
	if s.Cluster == nil || len(sha) != shaLength || s.scripts.Find(sha) != nil {
		return
	}
	_, errands := x.courier.broadcast(fetchTimeout, "@script", sha)
	for i := range errands {
		if body, err := errands[i].value(); err == nil && len(body.Data) > 0 {
			_, _ = s.scripts.Load(body.Data, false) // on failure the caller reports NOSCRIPT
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

// spreadScripts gives each younger member the loaded scripts, once, until the
// context ends. So they outlive the nodes that they were loaded on, used or not,
// and a node that has missed a SCRIPT FLUSH does not undo it for the others.
func (s *Server) spreadScripts(ctx context.Context) {
	ticker := time.NewTicker(spreadInterval)
	defer ticker.Stop()
	var supplied []string // the latest, by name
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			last = true // its heir may have joined a moment ago
		}
		routes := s.Cluster.Routes()
		for i, member := range routes.Members {
			if member.Name > routes.Members[cluster.Self].Name && !slices.Contains(supplied, member.Name) && s.sendScripts(routes, i) {
				supplied = append(supplied[max(len(supplied)-maxSupplied, 0):], member.Name)
			}
		}
	}
}

// sendScripts reports whether a member has taken every loaded script.
func (s *Server) sendScripts(routes *cluster.Routes, member int) bool {
	x := s.borrowExecutor(0)
	defer x.release()
	c := &x.courier
	for scripts := s.scripts.Pinned(); len(scripts) > 0; {
		for c.reset(); len(scripts) > 0 && len(c.frames) < spreadBytes; scripts = scripts[1:] {
			if s.scripts.Find([]byte(scripts[0].SHA())) != nil { // not flushed meanwhile
				c.add(member, c.encode("SCRIPT", []byte("LOAD"), []byte(scripts[0].Body())))
			}
		}
		c.pack(routes, func(*errand) int { return member })
		if c.send(routes, forwardTimeout); len(c.errands) > 0 && c.errands[0].err != nil { // a parcel fails as a whole
			return false
		}
	}
	return true
}
