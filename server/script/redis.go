package script

import (
	"math"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/server/script/lua"
	"github.com/sluice/sluice/server/script/lualib"
)

// commandSteps is the cost of a command, apart from its arguments and reply.
const commandSteps = 100

const (
	logWarning   = 3
	replicateAll = 3
)

func redisLibrary() lua.Value {
	return lua.Library(map[string]lua.Value{
		"call":               lua.Scalar(redisCall, nil),
		"pcall":              lua.Scalar(func(a lua.Args) lua.Value { reply, _ := command(a); return reply }, nil),
		"error_reply":        lua.Builtin(errorReply),
		"status_reply":       lua.Builtin(statusReply),
		"sha1hex":            lua.Builtin(redisSHA1Hex),
		"setresp":            lua.Builtin(setResp),
		"log":                lua.Builtin(redisLog),
		"set_repl":           lua.Builtin(setRepl),
		"replicate_commands": lua.Builtin(func(a lua.Args) { a.Push(lua.Bool(true)) }),
		"breakpoint":         lua.Builtin(func(a lua.Args) { a.Push(lua.Bool(false)) }),
		"debug":              lua.Builtin(func(lua.Args) {}),
		"acl_check_cmd":      lualib.LeftOut("redis.acl_check_cmd"),

		"LOG_DEBUG": lua.Int(0), "LOG_VERBOSE": lua.Int(1), "LOG_NOTICE": lua.Int(2), "LOG_WARNING": lua.Int(logWarning),

		"REPL_NONE": lua.Int(0), "REPL_AOF": lua.Int(1), "REPL_SLAVE": lua.Int(2), "REPL_REPLICA": lua.Int(2),
		"REPL_ALL": lua.Int(replicateAll),

		"REDIS_VERSION": lua.String("8.8.0"), "REDIS_VERSION_NUM": lua.Int(0x080800),
	}).Value()
}

func redisCall(a lua.Args) lua.Value {
	reply, failed := command(a)
	if failed {
		a.Raise(reply)
	}
	return reply
}

// command has the host run the command that a's arguments spell.
func command(a lua.Args) (reply lua.Value, failed bool) {
	if a.N == 0 {
		return errorTable(a, "ERR Please specify at least one argument for this redis lib call"), true
	}
	r := a.Owner.(*runner)
	if a.N > len(r.args) {
		r.args = slices.Grow(r.args[:0], a.N)[:a.N]
	}
	args, digits, size := r.args[:a.N], r.digits[:0], 0
	for i, v := range a.From(1) {
		switch v.Kind() {
		case lua.KindString:
			args[i] = v.Bytes()
		case lua.KindNumber:
			a.Spend(lua.FormatSteps)
			start := len(digits)
			digits = appendArgument(digits, v.Float())
			args[i] = digits[start:len(digits):len(digits)]
		default:
			return errorTable(a, "ERR Lua redis lib command arguments must be strings or integers"), true
		}
		size += len(args[i])
	}
	a.Allocate(size) // the host may keep a copy of every argument
	a.Spend(commandSteps + 4*len(args))
	r.reply.start()
	if !r.host.Call(args, &r.reply) {
		panic(aborted)
	}
	return r.reply.finish()
}

func appendArgument(dst []byte, f float64) []byte {
	switch {
	case f == 0:
		return append(dst, '0') // even if negative
	case math.IsNaN(f):
		return lua.AppendNumber(dst, f)
	}
	return num.AppendDouble(dst, f)
}

func errorTable(a lua.Args, message string) lua.Value {
	return a.NewRecord(keyErr, lua.String(message))
}

func onlyString(a lua.Args) bool { return a.N == 1 && a.Arg(1).Kind() == lua.KindString }

const wrongArguments = "ERR wrong number or type of arguments"

func errorReply(a lua.Args) {
	if !onlyString(a) {
		a.Push(errorTable(a, wrongArguments))
		return
	}
	a.Allocate(len(a.Text(1)))
	message := strings.TrimPrefix(lualib.UpToNUL(a.Text(1)), "-")
	code, text, ok := strings.Cut(message, " ")
	if !ok {
		code, text = "ERR", message
	}
	a.Push(errorTable(a, code+" "+strings.Trim(text, "\r\n")))
}

func statusReply(a lua.Args) {
	if !onlyString(a) {
		a.Push(errorTable(a, wrongArguments))
		return
	}
	a.Push(a.NewRecord(keyOK, a.Arg(1)))
}

// require raises a Redis error unless ok.
func require(a lua.Args, ok bool, message string) {
	if !ok {
		a.Raise(errorTable(a, message))
	}
}

func redisSHA1Hex(a lua.Args) {
	require(a, a.N == 1, "ERR wrong number of arguments")
	text, _ := a.ToText(a.Arg(1))
	a.Spend(50 + len(text)/2)
	a.Push(a.Copy([]byte(sha1Hex(lua.String(text).Bytes()))))
}

// setting reads the first argument as a whole number, and anything but a number as 0.
func setting(a lua.Args) (int, bool) {
	f, ok := a.ToNumber(a.Arg(1))
	return int(lua.Truncate(f)), ok
}

func setResp(a lua.Args) {
	require(a, a.N == 1, "ERR redis.setresp() requires one argument.")
	version, _ := setting(a)
	require(a, version == 2 || version == 3, "ERR RESP version must be 2 or 3.")
	a.Owner.(*runner).reply.resp3 = version == 3
}

// redisLog checks its arguments and drops the message, which may hold keys.
func redisLog(a lua.Args) {
	require(a, a.N >= 2, "ERR redis.log() requires two arguments or more.")
	level, ok := setting(a)
	require(a, ok, "ERR First argument must be a number (log level).")
	require(a, level >= 0 && level <= logWarning, "ERR Invalid log level.")
}

// setRepl checks its argument and changes nothing: every write is kept alike.
func setRepl(a lua.Args) {
	require(a, a.N == 1, "ERR redis.set_repl() requires one argument.")
	flags, _ := setting(a)
	require(a, flags&^replicateAll == 0,
		"ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
}
