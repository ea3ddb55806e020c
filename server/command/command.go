// Package command holds the commands that need nothing but the keyspace: the
// native limiters and the Redis data types. A handler runs the same way from a
// socket, in MULTI or in a script; its caller has checked the arity and locked
// the shards of its keys.
//
// It imports server/meter, server/plan, shard and what is below them.
package command

import (
	"slices"

	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/meter"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// Spec is one row of the command table, which drives dispatch, locking,
// COMMAND, MULTI and redis.call.
type Spec struct {
	Name string // in lower case
	// Arity counts the name too. A negative one is a minimum.
	Arity int
	Flags Flags
	Keys  KeyRange
	// FindKeys appends the positions of keys that no range describes.
	FindKeys func(args [][]byte, positions []int) []int
	// Group is as in COMMAND DOCS, such as "string" or "sorted-set".
	Group string
	// Syntax is the arguments, from which redis-cli's hints are made. Keywords
	// are in upper case, [a] is optional, a|b and <a|b> are choices, and
	// "<a b>..." repeats: "key [NX|XX] [EX seconds] <score member>...".
	Syntax  string
	Summary string
	// Run writes one reply, or else returns an error and changes nothing. The
	// error's text is the reply, code first.
	Run func(*Call) error
	// Plan is set for a command that checks several limits. It fills in the steps
	// but does not locate their keys. It lets a cluster run them on several nodes.
	Plan func(args [][]byte, p *plan.Plan) error
}

// Flags say how a command is run.
type Flags uint8

const (
	// Write commands may change keys.
	Write Flags = 1 << iota
	// Keyspace commands may reach any key. One that writes holds every shard;
	// one that only reads, outside MULTI or a script, holds none at first.
	Keyspace
	// NoScript commands cannot be called from a script.
	NoScript
)

// KeyRange is the positions of a command's keys, as COMMAND reports them. A
// negative Last counts from the end, and the zero value means no keys.
type KeyRange struct{ First, Last, Step int }

// The usual places for keys.
var (
	FirstKey = KeyRange{1, 1, 1}
	AllKeys  = KeyRange{1, -1, 1}
)

// KeyPositions appends the indexes in args of the command's keys.
func (s *Spec) KeyPositions(args [][]byte, positions []int) []int {
	if s.FindKeys != nil {
		return s.FindKeys(args, positions)
	}
	last := s.Keys.Last
	if last < 0 {
		last += len(args)
	}
	for i := s.Keys.First; i > 0 && i <= last; i += s.Keys.Step {
		positions = append(positions, i)
	}
	return positions
}

// Call is one command being run. Its arguments are valid only until Run returns.
type Call struct {
	Args  [][]byte    // the name first
	Keys  []shard.Key // in the order that they appear in Args
	Tx    *shard.Tx
	Reply resp.Reply
	Tally *meter.Tally // for the limiters
	DB    uint8

	// Shape, unless it is 0, is the same for calls that differ only in their key.
	Shape uint64

	// The last limiter command's arguments.
	check      check
	checkShape uint64

	// Scratch space, since whatever is passed to Reply escapes to the heap.
	Plan     plan.Plan
	digits   [48]byte
	fields   [5]int64
	keyNames []byte
	keyEnds  []int
}

// Open returns the entry of the command's nth key, counting from 0. It is valid
// until the next Open.
func (c *Call) Open(n int) *shard.Entry { return c.Tx.Open(&c.Keys[n]) }

// Error is an error reply, code first.
type Error string

func (e Error) Error() string { return string(e) }

// Errors that many commands share.
const (
	ErrSyntax     Error = "ERR syntax error"
	ErrWrongType  Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrNotInteger Error = "ERR value is not an integer or out of range"
)

// ErrArity is the reply to a command with the wrong number of arguments.
func ErrArity(name string) error {
	return Error("ERR wrong number of arguments for '" + name + "' command")
}

// Is reports whether arg is the keyword, which must be in upper case, in any
// letter case.
func Is(arg []byte, keyword string) bool {
	if len(arg) != len(keyword) {
		return false
	}
	for i, c := range arg {
		if 'a' <= c && c <= 'z' {
			c -= 'a' - 'A'
		}
		if c != keyword[i] {
			return false
		}
	}
	return true
}

// Quote returns a caller's argument for an error message, cut short if long.
func Quote(arg []byte) string { return "'" + string(arg[:min(len(arg), 128)]) + "'" }

// All returns every command of this package.
func All() []Spec {
	return slices.Concat(
		limitCommands,
		basicCommands,
		keyCommands, expiryCommands, stringCommands, counterCommands,
		hashCommands, sortedSetCommands, rangeCommands, listCommands, setCommands,
	)
}
