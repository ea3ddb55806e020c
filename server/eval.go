package server

import (
	"errors"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/script"
	"github.com/sluice/sluice/shard"
)

const (
	shaLength     = 40
	maxScriptTime = 5 * time.Second
	// A limiter makes fewer calls and takes fewer steps than these.
	unwatchedCalls, briefSteps = 16, 5000

	errNoScript   command.Error = "NOSCRIPT No matching script. Please use EVAL."
	errScriptTime command.Error = "ERR the script ran for over 5 s, and was undone"
	errOtherNode  command.Error = "CROSSSLOT the script reached for keys on another node, and was undone"
)

func scriptCommands() []*entry {
	return inGroup("scripting",
		evalRow("eval", "script", "Runs a Lua script atomically.", byBody, false),
		evalRow("evalsha", "sha1", "Runs a cached script.", bySHA, false),
		evalRow("eval_ro", "script", "Runs a Lua script that may not write.", byBody, true),
		evalRow("evalsha_ro", "sha1", "Runs a cached script that may not write.", bySHA, true),
		family("script", "scripting", "Manages the script cache.",
			row("load", 3, "script", "Caches a script and gives its SHA-1.", scriptLoad),
			row("exists", -3, "sha1...", "Says which scripts are cached.", scriptExists),
			row("flush", -2, "[ASYNC|SYNC]", "Empties the cache.", scriptFlush),
			row("kill", 2, "", "Does nothing: a script that runs too long stops by itself.", scriptKill),
		),
	)
}

func byBody(cache *script.Cache, body []byte) (*script.Script, error) { return cache.Load(body, false) }

func bySHA(cache *script.Cache, sha []byte) (*script.Script, error) {
	if s := cache.Find(sha); s != nil {
		return s, nil
	}
	return nil, errNoScript
}

func evalRow(name, source, summary string, find func(*script.Cache, []byte) (*script.Script, error), readOnly bool) *entry {
	e := row(name, -3, source+" numkeys [key]... [arg]...", summary, func(x *executor) error {
		args := x.call.Args
		if source == "sha1" && len(args[1]) != shaLength {
			return errNoScript
		}
		keys, err := countKeys(args)
		if err != nil {
			return err
		}
		s, err := find(x.server.scripts, args[1])
		if err != nil {
			return err
		}
		err = x.script.run(s, args[3:3+keys], args[3+keys:], readOnly || s.ReadOnly())
		x.brief = x.script.brief && x.server.Cluster == nil // which may have had to fetch it
		return err
	})
	e.FindKeys = func(args [][]byte, positions []int) []int {
		keys, _ := countKeys(args) // the handler reports a bad count
		for i := range keys {
			positions = append(positions, 3+i)
		}
		return positions
	}
	return e.with(runsScript | findsKeys)
}

func countKeys(args [][]byte) (int, error) {
	keys, ok := num.ParseInt(args[2])
	switch {
	case !ok:
		return 0, command.ErrNotInteger
	case keys > int64(len(args)-3):
		return 0, command.Error("ERR Number of keys can't be greater than number of args")
	case keys < 0:
		return 0, command.Error("ERR Number of keys can't be negative")
	}
	return int(keys), nil
}

// scriptHost runs the commands that a script calls, under the locks of the
// command that started it.
type scriptHost struct {
	x        *executor
	call     command.Call
	keys     []shard.Key
	readOnly bool
	calls    int
	watched  int64 // when overdue began to watch the clock
	// brief says that the last run took too little time to be worth reading the clock.
	brief bool

	abort      error // why Call stopped the script
	wanted     int   // the busy shard behind errRetry, or -1 for all
	replyStart int   // where the script's reply begins
}

func (h *scriptHost) run(s *script.Script, keys, argv [][]byte, readOnly bool) error {
	h.call.DB, h.readOnly, h.replyStart = h.x.call.DB, readOnly, h.x.out.Len()
	h.calls, h.brief = 0, true
	outcome, steps := s.Run(h, keys, argv, &h.x.out)
	h.brief = h.brief && h.calls <= unwatchedCalls && steps <= briefSteps
	switch outcome {
	case script.Aborted:
		return h.abort
	case script.OverBudget:
		return errUndo
	}
	return nil
}

// Call implements script.Host.
func (h *scriptHost) Call(args [][]byte, reply resp.Reply) bool {
	h.call.Args, h.call.Reply = args, reply
	switch err := h.execute(); {
	case h.x.tx.Overdrawn():
		h.abort = errOOM
		return false
	case h.overdue():
		h.abort = errScriptTime
		return false
	case err == nil:
	case errors.Is(err, errRetry) || errors.Is(err, errOtherNode):
		h.abort = err
		return false
	default:
		reply.Error(err.Error())
	}
	return true
}

// overdue bounds the time that a script's commands take, which its budget of
// steps cannot see: a loop of KEYS is few steps.
func (h *scriptHost) overdue() bool {
	if h.calls++; h.calls < unwatchedCalls {
		return false
	}
	now := h.x.server.Now().Mono
	if h.calls == unwatchedCalls {
		h.watched = now // not the batch's time, since waiting for locks is not running
	}
	return now-h.watched > int64(maxScriptTime)
}

func (h *scriptHost) execute() error {
	x := h.x
	cmd, err := x.server.commands.find(h.call.Args)
	switch {
	case cmd == nil:
		return command.Error("ERR Unknown Redis command called from script")
	case err != nil:
		return command.Error("ERR Wrong number of args calling Redis command from script")
	case cmd.Flags&command.NoScript != 0:
		return command.Error("ERR This Redis command is not allowed from script")
	case cmd.Flags&command.Write == 0:
	case h.readOnly:
		return command.Error("ERR Write commands are not allowed from read-only scripts.")
	default:
		if err := x.checkDisk(); err != nil {
			return err
		}
	}
	if !cmd.oneKey && (cmd.Keys.First > 0 || cmd.FindKeys != nil || cmd.Flags&command.Keyspace != 0) {
		h.brief = false
	}
	if cmd.Run == nil {
		return h.check(&h.call)
	}
	if err := h.lock(cmd); err != nil {
		return err
	}
	return cmd.Run(&h.call)
}

// lock locates the command's keys and takes any shard that was not declared.
func (h *scriptHost) lock(cmd *entry) (err error) {
	x := h.x
	if cmd.traits&clusterWide != 0 && x.server.Cluster != nil {
		return errOtherNode
	}
	if cmd.Flags&command.Keyspace != 0 && !x.tx.HoldsAll() {
		h.wanted = -1
		return errRetry
	}
	if cmd.oneKey {
		for i := range x.call.Keys[:min(len(x.call.Keys), 4)] {
			// Nearly always it is a declared key, which is located already.
			if key := &x.call.Keys[i]; key.DB == h.call.DB && string(key.Name) == string(h.call.Args[1]) {
				h.call.Keys = x.call.Keys[i : i+1]
				return nil
			}
		}
	}
	if h.keys, err = x.locate(cmd, &h.call, h.keys); err != nil {
		return err
	}
	for i := range h.keys {
		if err := h.reach(&h.keys[i]); err != nil {
			return err
		}
	}
	return nil
}

// reach takes the shard of a key that was not declared.
func (h *scriptHost) reach(key *shard.Key) error {
	x := h.x
	h.wanted = key.Shard()
	switch node := x.server.Cluster; {
	case x.tx.Holds(h.wanted):
	case node != nil && node.Routes().Owner(h.wanted) != cluster.Self:
		return errOtherNode
	case !x.tx.TryAlso(h.wanted):
		return errRetry
	case x.tx.Away():
		return errOtherNode
	}
	return nil
}

func scriptLoad(x *executor) error {
	s, err := x.server.scripts.Load(x.call.Args[2], true)
	if err != nil {
		return err
	}
	x.onEveryNode()
	x.out.BulkString(s.SHA())
	return nil
}

func scriptExists(x *executor) error {
	x.out.Array(len(x.call.Args) - 2)
	for _, sha := range x.call.Args[2:] {
		x.fetchScript(sha)
		x.out.Int(int64(flag(x.server.scripts.Find(sha) != nil)))
	}
	return nil
}

func scriptFlush(x *executor) error {
	if args := x.call.Args[2:]; len(args) > 1 || len(args) == 1 && !command.Is(args[0], "SYNC") && !command.Is(args[0], "ASYNC") {
		return command.Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	x.server.scripts.Flush()
	x.onEveryNode()
	return x.ok()
}

func scriptKill(*executor) error { return command.Error("NOTBUSY No scripts in execution right now.") }

func flag(on bool) int {
	if on {
		return 1
	}
	return 0
}
