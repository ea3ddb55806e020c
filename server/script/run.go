package script

import (
	"fmt"
	"sync"

	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/script/lua"
	"github.com/sluice/sluice/server/script/lualib"
)

// Host runs the commands that a script calls.
type Host interface {
	// Call runs one command and writes exactly one reply, errors through
	// reply.Error. args are valid only during the call, and must not be written
	// to. False aborts the script at once, and pcall cannot catch that.
	Call(args [][]byte, reply resp.Reply) bool
}

// Outcome is how a run ended.
type Outcome uint8

const (
	// Finished means that a result or an ordinary script error was written.
	Finished Outcome = iota
	// Aborted means that the host stopped the script. Nothing was written.
	Aborted
	// OverBudget means that the script passed a budget, or used something that
	// Sluice leaves out. An error was written, and the host should undo the
	// script's writes.
	OverBudget
)

var environment = lualib.NewEnvironment(map[string]lua.Value{"redis": redisLibrary()}, "KEYS", "ARGV")

// runner is a machine with what the redis table needs during one run.
type runner struct {
	*lua.Machine
	host   Host
	reply  replyBuilder
	args   [][]byte  // as long as the run's longest command
	digits [256]byte // the numbers among a command's arguments, if they fit
}

var runners = sync.Pool{New: func() any {
	r := &runner{Machine: lua.NewMachine(environment)}
	r.Owner, r.reply.m = r, r.Machine
	return r
}}

// aborted stops a script for its host.
var aborted = &lua.Stop{}

// Run executes the script on the caller's goroutine. Unless it is aborted, it
// writes exactly one reply to out. keys and argv must not change meanwhile.
// steps is how much work it did, apart from its commands.
func (s *Script) Run(host Host, keys, argv [][]byte, out *resp.Writer) (outcome Outcome, steps int) {
	return runners.Get().(*runner).answer(s, host, keys, argv, out)
}

// answer runs the script, and releases the runner.
func (r *runner) answer(s *Script, host Host, keys, argv [][]byte, out *resp.Writer) (outcome Outcome, steps int) {
	r.host = host
	start := out.Len()
	switch failure, stop := r.run(s, keys, argv, out); {
	case stop == aborted:
		outcome = Aborted
	case stop != nil:
		out.Delete(start, out.Len()) // it may have stopped half way through the result
		out.Error(fmt.Sprintf("ERR %s script: %s", stop.Reason, s.sha))
		outcome = OverBudget
	case failure != nil:
		out.Error(r.describe(failure, s.sha))
	}
	steps = r.Spent()
	r.release()
	return outcome, steps
}

// run writes the script's result to out, or returns why there is none.
func (r *runner) run(s *Script, keys, argv [][]byte, out *resp.Writer) (failure *lua.Error, stop *lua.Stop) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *lua.Error:
			failure = cause
		case *lua.Stop:
			stop = cause
		default:
			panic(cause)
		}
	}()
	r.SetInput(0, r.list(keys))
	r.SetInput(1, r.list(argv))
	result := r.Run(s.program)
	w := resultWriter{m: r.Machine, out: out, scriptRESP3: r.reply.resp3}
	w.write(result, 0)
	return nil, nil
}

func (r *runner) list(items [][]byte) lua.Value {
	t, values := r.NewList(len(items))
	for i, item := range items {
		values[i] = lua.Borrow(item)
	}
	return t.Value()
}

// release returns the runner to the pool, holding on to nothing of its run.
func (r *runner) release() {
	const keptArgs = 1024
	r.Reset()
	clear(r.args)
	if r.args = r.args[:0]; cap(r.args) > keptArgs {
		r.args = nil
	}
	r.reply.reset()
	r.host = nil
	runners.Put(r)
}

// describe words an error that the script did not catch.
func (r *runner) describe(failure *lua.Error, sha string) string {
	message := "ERR unknown error"
	if t := failure.Value.Table(); t == nil {
		message = "ERR " + lualib.Describe(failure.Value)
	} else if text := t.Field(keyErr); text.Kind() == lua.KindString || text.Kind() == lua.KindNumber {
		message = lualib.Describe(text)
	}
	where := "=[C]:-1"
	if failure.Line > 0 {
		where = fmt.Sprintf("@%s:%d", lua.ChunkName, failure.Line)
	}
	return fmt.Sprintf("%s script: %s, on %s.", oneLine(message), sha, where)
}
