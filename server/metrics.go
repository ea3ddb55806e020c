package server

import (
	"time"

	"github.com/sluice/sluice/server/meter"
)

// A call is counted on the node that its client talks to. A decision is counted
// where its reply is written. So in a cluster each counts once.

// unknownCommand is the id under which requests that name no command are counted.
const unknownCommand = 0

// newMeter gives each of the table's commands an id.
func newMeter(s *Server) *meter.Meter {
	names := []string{unknownCommand: "unknown"}
	for _, e := range s.commands.all {
		for _, e := range append([]*entry{e}, e.subcommands...) {
			e.id, names = len(names), append(names, e.Name)
		}
	}
	return meter.New(names, s.Policy)
}

func (e *entry) meterID() int {
	if e == nil {
		return unknownCommand
	}
	return e.id
}

// countCalls counts a batch by its runs of one command, and adds up the tally.
func (x *executor) countCalls(requests []request) {
	for len(requests) > 0 {
		cmd, run := requests[0].command, 1
		for run < len(requests) && requests[run].command == cmd {
			run++
		}
		x.tally.Called(cmd.meterID(), run)
		requests = requests[run:]
	}
	x.tally.Flush()
}

// isNotable reports whether the request whose reply starts at an offset in the
// output needs a note. It is inlined, and is all that most requests pay.
func (x *executor) isNotable(replyStart int) bool { return x.sampler.Due() || x.isError(replyStart) }

// isError reads the reply, since scripts and other nodes write their own errors.
func (x *executor) isError(replyStart int) bool {
	out := x.out.Bytes()
	return uint(replyStart) < uint(len(out)) && out[replyStart] == '-'
}

// note counts a request's error, and its sample if it is one, which began at so many ticks.
func (x *executor) note(r *request, replyStart int, began time.Duration) {
	if x.sampler.Picked() {
		latency, calls := ticks()-began, x.sampler.Take(&x.server.hot.pace, x.tx.Now().Mono)
		x.server.meter.Took(r.command.meterID(), latency, calls)
		x.sample(r, replyStart, calls)
	}
	if x.isError(replyStart) {
		x.server.meter.Failed(r.command.meterID(), x.out.Bytes()[replyStart+1:])
	}
}

// stopwatch is the origin of ticks. A duration since it reads one clock, where Now reads two.
var stopwatch = time.Now()

func ticks() time.Duration { return time.Since(stopwatch) }
