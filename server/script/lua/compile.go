package lua

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// Limits on source text. The last two are Lua's own.
const (
	// MaxSource is the longest script, in bytes.
	MaxSource = 256 << 10
	// MaxNesting is the greatest height of a syntax tree.
	MaxNesting = 1000

	maxLocals   = 200
	maxUpvalues = 60
)

// Program is a compiled script. Any number of machines can run it at once.
type Program struct {
	main  function
	nodes int
}

// Size estimates the program's memory in bytes. Measured, it is 25 to 140 times
// the source, and about 160 bytes for each node of the syntax tree.
func (p *Program) Size() int { return 160 * p.nodes }

// syntaxError is a fault in the source.
type syntaxError struct {
	line    int
	problem string
}

func (e *syntaxError) Error() string { return fmt.Sprintf("%s:%d: %s", ChunkName, e.line, e.problem) }

// Compile compiles a script for machines that were made with env.
func Compile(source string, env *Environment) (program *Program, err error) {
	if len(source) > MaxSource {
		return nil, fmt.Errorf("script is longer than %d KiB", MaxSource>>10)
	}
	chunk, err := parseChunk(source)
	if err != nil {
		return nil, err
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *syntaxError:
			err = failure
		default:
			panic(failure)
		}
	}()
	c := &compiler{env: env, line: 1, unfoldable: map[ast.Expr]bool{}}
	main, _ := c.function(&ast.ParList{HasVargs: true}, chunk)
	return &Program{function{code: main}, c.nodes}, nil
}

// escape matches the escapes above \255, and \\ so as not to start inside one.
var escape = regexp.MustCompile(`\\(\\|25[6-9]|2[6-9][0-9]|[3-9][0-9][0-9])`)

func parseChunk(source string) ([]ast.Stmt, error) {
	chunk, err := parse.Parse(strings.NewReader(source), ChunkName)
	if err != nil {
		return nil, restate(err, source, "")
	}
	// The parser wraps "\300" around to a byte. A line break in its place
	// fails to parse exactly when it stands in a quoted string.
	probe := escape.ReplaceAllStringFunc(source, func(found string) string {
		if found == `\\` {
			return found
		}
		return "\n--"
	})
	if probe != source {
		if _, err := parse.Parse(strings.NewReader(probe), ChunkName); err != nil {
			return nil, restate(err, source, "escape sequence too large")
		}
	}
	return chunk, nil
}

// restate puts the parser's error in Lua's form, with another problem if one is given.
func restate(err error, source, problem string) error {
	fault, ok := errors.AsType[*parse.Error](err)
	if !ok {
		return err
	}
	line, near := fault.Pos.Line, fault.Token
	if line == parse.EOF {
		line, near = 1+strings.Count(source, "\n"), "<eof>"
	}
	if problem != "" {
		return &syntaxError{line - 1, problem}
	}
	if problem = fault.Message; problem == "syntax error" || problem == "parse error" {
		problem = "unexpected symbol"
	}
	return &syntaxError{line, fmt.Sprintf("%s near '%.80s'", problem, near)}
}

// compiler turns a syntax tree into closures, in source order.
type compiler struct {
	env   *Environment
	scope *scope
	line  int // of the latest token compiled, which is the line that Lua reports
	depth int
	nodes int
	steps int // nodes in the current block so far
	// unfoldable keeps fold from walking a long sum once for each term.
	unfoldable map[ast.Expr]bool
}

// scope is the function being compiled.
type scope struct {
	outer    *scope
	code     *code
	locals   []local // in scope now; a local's index is its slot
	captures []variable
	depth    int // of the function in the whole tree
	loops    int
	usesDots bool
	zero     Value // see compiler.constant
}

type local struct {
	name           string
	used, captured bool
}

// variable is a local's slot, or an index into a closure's upvalues.
type variable struct {
	index int
	local bool
}

func (c *compiler) failf(format string, args ...any) {
	panic(&syntaxError{c.line, fmt.Sprintf(format, args...)})
}

// descend steps into a node. The caller steps out with ascend.
func (c *compiler) descend(node ast.PositionHolder) {
	c.line = max(c.line, node.Line())
	c.steps++
	if c.depth++; c.depth > MaxNesting {
		c.failf("chunk has too many syntax levels")
	}
	c.scope.code.height = max(c.scope.code.height, c.depth-c.scope.depth)
}

func (c *compiler) ascend(node ast.PositionHolder) {
	c.line = max(c.line, node.LastLine())
	c.nodes++
	c.depth--
}

// declare brings locals into scope and returns the slot of the first.
func (c *compiler) declare(names ...string) int {
	s := c.scope
	first := len(s.locals)
	if first+len(names) > maxLocals {
		c.failf("function has more than %d local variables", maxLocals)
	}
	for _, name := range names {
		s.locals = append(s.locals, local{name: name})
	}
	s.code.slots = max(s.code.slots, len(s.locals))
	c.steps += len(names)
	return first
}

// resolve finds the variable that a name means in s. It fails for a global.
func (c *compiler) resolve(s *scope, name string) (variable, bool) {
	if s == nil {
		return variable{}, false
	}
	for slot, l := range slices.Backward(s.locals) {
		if l.name == name {
			s.locals[slot].used = true
			s.locals[slot].captured = l.captured || s != c.scope
			return variable{slot, true}, true
		}
	}
	outer, ok := c.resolve(s.outer, name)
	if !ok {
		return variable{}, false
	}
	index := slices.Index(s.captures, outer)
	if index < 0 {
		if index = len(s.captures); index == maxUpvalues {
			c.failf("function has more than %d upvalues", maxUpvalues)
		}
		s.captures = append(s.captures, outer)
	}
	return variable{index: index}, true
}

// scoped compiles something that declares locals, and ends their scope.
func (c *compiler) scoped(compile func() statement) statement {
	first := len(c.scope.locals)
	body := compile()
	captured := slices.ContainsFunc(c.scope.locals[first:], func(l local) bool { return l.captured })
	c.scope.locals = c.scope.locals[:first]
	if !captured {
		return body
	}
	return func(m *Machine) ending {
		how := body(m)
		m.closeFrom(m.base + first)
		return how
	}
}

// function compiles a function body, and returns what it captures from the enclosing one.
func (c *compiler) function(params *ast.ParList, body []ast.Stmt) (*code, []variable) {
	s := &scope{outer: c.scope, depth: c.depth, code: &code{params: len(params.Names), variadic: params.HasVargs}}
	c.scope = s
	s.code.body = c.scoped(func() statement {
		c.declare(params.Names...)
		if !params.HasVargs || s.outer == nil {
			return c.sequence(body, nil)
		}
		slot := c.declare("arg")
		run := c.sequence(body, nil)
		if !s.locals[slot].used {
			return run
		}
		return withArg(slot, s.usesDots, run)
	})
	c.scope = s.outer
	return s.code, s.captures
}

var keyN = Key("n")

// withArg sets the hidden local arg of a variadic function. It holds the extra
// arguments unless the function reads them as "...".
func withArg(slot int, usesDots bool, body statement) statement {
	return func(m *Machine) ending {
		arg := Nil
		if !usesDots {
			t := m.NewTable(m.varargs, 1)
			copy(t.array, m.stack[m.base-m.varargs:])
			m.RawSet(t, keyN, Int(m.varargs))
			arg = t.Value()
		}
		m.stack[m.base+slot] = arg
		return body(m)
	}
}

func (c *compiler) closure(params *ast.ParList, body []ast.Stmt) expression {
	code, captures := c.function(params, body)
	return func(m *Machine) Value {
		f := &m.heap.functions.take(m, 1)[0]
		f.code, f.upvalues = code, m.heap.captures.take(m, len(captures))
		for i, v := range captures {
			if v.local {
				f.upvalues[i] = m.capture(m.base + v.index)
			} else {
				f.upvalues[i] = m.function.upvalues[v.index]
			}
		}
		return f.value()
	}
}
