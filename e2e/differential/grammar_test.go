package differential

import (
	"regexp"
	"slices"
	"strings"
)

// A phrase is a parsed syntax: parts that follow one another.
type phrase []part

// A part is a word or a choice of phrases.
type part struct {
	word     string
	choices  []phrase
	optional bool
	repeated bool
}

var syntaxToken = regexp.MustCompile(`\w+|\.\.\.|[\[\]()|]`)

func parseSyntax(syntax string) phrase {
	choices, _ := parseChoices(syntaxToken.FindAllString(syntax, -1))
	return choices[0]
}

// parseChoices reads up to a closing bracket or the end, and returns what follows.
func parseChoices(tokens []string) (choices []phrase, rest []string) {
	var current phrase
	for len(tokens) > 0 {
		token := tokens[0]
		tokens = tokens[1:]
		switch token {
		case "]", ")":
			return append(choices, current), tokens
		case "|":
			choices, current = append(choices, current), nil
		case "[", "(":
			group := part{optional: token == "["}
			group.choices, tokens = parseChoices(tokens)
			current = append(current, group)
		case "...":
			current[len(current)-1].repeated = true
		default:
			current = append(current, part{word: token})
		}
	}
	return append(choices, current), nil
}

// expand appends one random reading of the phrase to args.
func (g *generator) expand(args []string, p phrase) []string {
	for _, part := range p {
		for range g.occurrences(part) {
			switch {
			case part.choices != nil:
				args = g.expand(args, pick(g, part.choices...))
			case part.word == strings.ToUpper(part.word):
				args = append(args, g.anyCase(part.word))
			default:
				args = append(args, g.word(part.word))
			}
		}
	}
	return args
}

func (g *generator) occurrences(p part) int {
	switch {
	case p.optional && g.chance(0.6):
		return 0
	case p.repeated && p.word != "key" && g.chance(0.2):
		return 1 + g.IntN(g.width)
	case p.repeated:
		return 1 + g.IntN(3)
	default:
		return 1
	}
}

func (g *generator) anyCase(word string) string {
	if g.chance(0.2) {
		return strings.ToLower(word)
	}
	return word
}

// spoil makes the kind of mistake that a caller could: an argument missing,
// extra, out of place or of the wrong sort.
func (g *generator) spoil(args []string) []string {
	stray := g.word(pick(g, "value", "int", "float", "option"))
	if len(args) == 1 {
		return append(args, stray)
	}
	i, j := 1+g.IntN(len(args)-1), 1+g.IntN(len(args)-1)
	switch g.IntN(6) {
	case 0:
		return args[:i]
	case 1:
		return slices.Delete(args, i, i+1)
	case 2:
		return slices.Insert(args, i+1, stray)
	case 3:
		return append(args, slices.Clone(args[i:])...)
	case 4:
		args[i], args[j] = args[j], args[i]
	default:
		args[i] = stray
	}
	return args
}
