// Package lualib is the Lua library that Redis gives to scripts, apart from the
// redis table: base, string, table, math, bit, struct and cjson. Every function
// charges its work to the run's budgets. From Sluice it imports only lua.
package lualib

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/server/script/lua"
)

type (
	fields    = map[string]lua.Value
	functions = map[string]func(lua.Args)
)

// NewEnvironment returns the libraries, with extra globals and the named inputs beside them.
func NewEnvironment(extra map[string]lua.Value, inputs ...string) *lua.Environment {
	stringTable := stringLibrary()
	globals := fields{
		"_VERSION": lua.String("Lua 5.1"),
		"tonumber": lua.Scalar(toNumber, decimal),
		"tostring": lua.Scalar(toString, nil),
		"string":   stringTable,
		"table":    tableLibrary(),
		"math":     mathLibrary(),
		"bit":      bitLibrary(),
		"struct":   structLibrary(),
		"cjson":    jsonLibrary(),
	}
	maps.Copy(globals, extra)
	return &lua.Environment{
		Globals:     library(baseFunctions(), globals).Table(),
		GlobalsMeta: lua.Library(fields{"__index": lua.Builtin(missingGlobal)}),
		StringMeta:  lua.Library(fields{"__index": stringTable}),
		Inputs:      inputs,
	}
}

func library(fns functions, others fields) lua.Value {
	all := fields{}
	maps.Copy(all, others)
	for name, fn := range fns {
		all[name] = lua.Builtin(fn)
	}
	return lua.Library(all).Value()
}

var leftOutGlobals = []string{"cmsgpack", "collectgarbage", "coroutine", "gcinfo", "load", "loadstring", "os"}

func missingGlobal(a lua.Args) {
	name, ok := a.ToText(a.Arg(2))
	if !ok {
		a.Errorf("Second argument to luaProtectedTableError must be a string or number")
	}
	if slices.Contains(leftOutGlobals, name) {
		leftOut(a, name)
	}
	a.Errorf("Script attempted to access nonexistent global variable '%s'", UpToNUL(name))
}

// LeftOut stands for a function that Redis has and Sluice does not.
func LeftOut(name string) lua.Value { return lua.Builtin(func(a lua.Args) { leftOut(a, name) }) }

// leftOut stops the script, since one that caught the error would go on to
// answer differently than on Redis.
func leftOut(a lua.Args, name string) { a.Stop("Sluice scripts cannot use '%s'", name) }

// UpToNUL is as much of s as a C function would see.
func UpToNUL(s string) string {
	s, _, _ = strings.Cut(s, "\x00")
	return s
}
