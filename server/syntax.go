package server

import (
	"regexp"
	"strings"
)

// argument is a part of a command's syntax, as COMMAND DOCS describes it.
type argument struct {
	name, kind string
	token      string // the keyword that introduces it
	flags      []string
	parts      []argument // of a block or a choice
}

var syntaxWord = regexp.MustCompile(`\.\.\.|[][<>|]|[\w:-]+`)

// syntax is the words of a command.Spec's Syntax that are yet to be read.
type syntax []string

func parseSyntax(text string) []argument {
	words := syntax(syntaxWord.FindAllString(text, -1))
	return words.sequence()
}

func (s *syntax) take(word string) bool {
	if len(*s) == 0 || (*s)[0] != word {
		return false
	}
	*s = (*s)[1:]
	return true
}

// sequence reads up to the end of a choice or a bracket.
func (s *syntax) sequence() (arguments []argument) {
	for len(*s) > 0 && !strings.Contains("]>|", (*s)[0]) {
		a := s.argument()
		if s.take("...") {
			a.flags = append(a.flags, "multiple")
		}
		// A keyword and the value after it are one argument.
		if last := len(arguments) - 1; last >= 0 && arguments[last].kind == "pure-token" &&
			arguments[last].flags == nil && a.token == "" && a.parts == nil && a.flags == nil {
			a.token, arguments = arguments[last].token, arguments[:last]
		}
		arguments = append(arguments, a)
	}
	return arguments
}

func (s *syntax) argument() argument {
	word := (*s)[0]
	*s = (*s)[1:]
	switch {
	case word == "<":
		return s.choice(">")
	case word == "[":
		a := s.choice("]")
		a.flags = append(a.flags, "optional")
		return a
	case word == "key":
		return argument{name: word, kind: "key"}
	case word == strings.ToUpper(word):
		return argument{name: strings.ToLower(word), kind: "pure-token", token: word}
	}
	return argument{name: word, kind: "string"}
}

func (s *syntax) choice(closer string) argument {
	choices := []argument{join("block", s.sequence())}
	for s.take("|") {
		choices = append(choices, join("block", s.sequence()))
	}
	s.take(closer)
	return join("oneof", choices)
}

func join(kind string, parts []argument) argument {
	if len(parts) == 1 {
		return parts[0]
	}
	return argument{name: kind, kind: kind, parts: parts}
}
