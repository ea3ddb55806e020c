package lua

import (
	"fmt"
	"slices"
)

// ChunkName is what error messages call the script.
const ChunkName = "user_script"

// Error is a raised Lua value.
type Error struct {
	Value Value
	// Line is where the script was, or 0 if one library function had called another.
	Line int
}

// site is a place in the source where an operation can fail.
type site struct {
	line     int
	operands [2]origin
}

// origin is where a value came from, such as the local "x".
type origin struct{ kind, name string }

// Raise raises v from a library function.
func (m *Machine) Raise(v Value) { m.raise(v, m.lineAt(1)) }

func (m *Machine) raise(v Value, line int) {
	m.Spend(raiseSteps)
	m.raised = &Error{v, line}
	panic(m.raised)
}

// Errorf raises a message from a library function, with the caller's position.
func (m *Machine) Errorf(format string, args ...any) {
	m.Raise(m.Locate(1, fmt.Sprintf(format, args...)))
}

// Locate puts a position before a message. Level 1 is the caller of the
// running library function, level 2 is its caller, and so on.
func (m *Machine) Locate(level int, message string) Value {
	return m.atLine(m.lineAt(level), message)
}

func (m *Machine) atLine(line int, message string) Value {
	m.Allocate(len(message))
	if line == 0 {
		return String(message)
	}
	return String(fmt.Sprintf("%s:%d: %s", ChunkName, line, message))
}

func (m *Machine) lineAt(level int) int {
	for _, call := range slices.Backward(m.calls) {
		m.steps--
		if level -= 1 + call.tailCalls; level == 0 && call.from != nil {
			return call.from.line
		} else if level <= 0 {
			break
		}
	}
	return 0
}

// fail raises the error of an operation. at is nil inside a library function,
// where the message gets no position.
func (m *Machine) fail(at *site, message string) {
	if at == nil {
		m.Raise(String(message))
	} else {
		m.raise(m.atLine(at.line, message), at.line)
	}
}

func (m *Machine) typeError(at *site, operand int, action string, v Value) {
	if at != nil && at.operands[operand].kind != "" {
		from := at.operands[operand]
		m.fail(at, fmt.Sprintf("attempt to %s %s '%s' (a %s value)", action, from.kind, from.name, v.kind))
	}
	m.fail(at, fmt.Sprintf("attempt to %s a %s value", action, v.kind))
}

// anonymous is the same place, for values that have no name in the source.
func (s *site) anonymous() *site {
	if s == nil {
		return nil
	}
	return &site{line: s.line}
}
