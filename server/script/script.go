// Package script is the Lua engine behind EVAL: the cache of compiled scripts,
// the redis table, and the conversion between replies and Lua values. It knows
// nothing of shards or connections. From Sluice it imports only its own
// sub-packages, internal/resp and internal/num.
package script

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/server/script/lua"
)

// Script is a compiled script. It is safe for concurrent use.
type Script struct {
	body, sha string
	readOnly  bool
	program   *lua.Program
}

// SHA is the SHA-1 of the body, in lower-case hex.
func (s *Script) SHA() string { return s.sha }

// Body is the source text.
func (s *Script) Body() string { return s.body }

// ReadOnly reports whether the script declares the flag no-writes.
func (s *Script) ReadOnly() bool { return s.readOnly }

func (s *Script) size() int { return len(s.body) + s.program.Size() }

func compile(body string) (*Script, error) {
	s := &Script{body: body}
	source := body
	if strings.HasPrefix(body, "#!") {
		end := strings.IndexByte(body, '\n')
		if end < 0 {
			return nil, errors.New("ERR Invalid script shebang")
		}
		if err := s.readShebang(body[:end]); err != nil {
			return nil, err
		}
		source = "--" + body[len("#!"):] // a comment keeps lines and length as they are
	}
	var err error
	if s.program, err = lua.Compile(source, environment); err != nil {
		return nil, fmt.Errorf("ERR Error compiling script (new function): %w", err)
	}
	s.sha = sha1Hex([]byte(body))
	return s, nil
}

func (s *Script) readShebang(line string) error {
	words := strings.Fields(line)
	if words[0] != "#!lua" {
		return fmt.Errorf("ERR Unexpected engine in script shebang: %.128s", words[0])
	}
	for _, option := range words[1:] {
		flags, ok := strings.CutPrefix(option, "flags=")
		if !ok {
			return fmt.Errorf("ERR Unknown lua shebang option: %.128s", option)
		}
		if flags == "" {
			continue
		}
		for flag := range strings.SplitSeq(flags, ",") {
			switch flag {
			case "no-writes":
				s.readOnly = true
			case "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys":
			default:
				return fmt.Errorf("ERR Unexpected flag in script shebang: %.128s", flag)
			}
		}
	}
	return nil
}

func sha1Hex(data []byte) string {
	sum := sha1.Sum(data)
	return hex.EncodeToString(sum[:])
}
