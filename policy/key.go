package policy

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// Keys look like these:
//
//	rl:{site}                          a rule with no per
//	rl:export:api_key={k7}:route={/a}  the first value is the slot's tag
//	rl:login:ip={2001:db8::/64}:ban    likewise :strikes
//
// Names and values are percent-encoded where they could be taken for the
// punctuation, so no two counters share a key. Only a counter's key ends in }.
const (
	// KeyPrefix starts every key that a policy makes.
	KeyPrefix = "rl:"

	strikesSuffix = ":strikes"
	banSuffix     = ":ban"
	emptyValue    = '%' // {} is not a tag, and no value encodes to a lone %
)

// keyFormat is a rule's key with gaps for the values.
type keyFormat struct {
	shared string // all but the last }, for a rule with no per
	gaps   []gap
}

type gap struct {
	before string
	field  int
}

func newKeyFormat(rule string, per []string, fields []int) keyFormat {
	rule = url.QueryEscape(rule)
	if len(per) == 0 {
		return keyFormat{shared: KeyPrefix + "{" + rule}
	}
	var format keyFormat
	before := KeyPrefix + rule
	for i, name := range per {
		format.gaps = append(format.gaps, gap{before + ":" + name + "={", fields[i]})
		before = "}"
	}
	return format
}

func (r *Request) appendKey(dst []byte, rule *Rule) ([]byte, error) {
	if len(rule.key.gaps) == 0 {
		return append(append(dst, rule.key.shared...), '}'), nil
	}
	key := dst
	for i, gap := range rule.key.gaps {
		if !r.has(gap.field) {
			return dst, fmt.Errorf("field %q is missing, and rule %q counts by it", rule.Per[i], rule.Name)
		}
		key = append(key, gap.before...)
		switch value := r.values[gap.field]; {
		case gap.field != ipField:
			key = appendEncoded(key, value)
		case r.ip.Is6():
			key = netip.PrefixFrom(r.ip, rule.IPv6Prefix).Masked().AppendTo(key)
		case strings.IndexByte(value, ':') < 0: // netip reads just one dotted spelling
			key = append(key, value...)
		default:
			key = r.ip.AppendTo(key)
		}
		if len(key)-len(dst) >= MaxKey-len(strikesSuffix) {
			return dst, fmt.Errorf("field %q makes the key of rule %q over %d bytes", rule.Per[i], rule.Name, MaxKey)
		}
	}
	return append(key, '}'), nil
}

var needsEncoding = func() (table [256]bool) {
	for c := range table {
		table[c] = c <= ' ' || c > '~' || c == '%' || c == '{' || c == '}'
	}
	return table
}()

func appendEncoded(dst []byte, value string) []byte {
	if value == "" {
		return append(dst, emptyValue)
	}
	const hex = "0123456789ABCDEF"
	start := 0
	for i := range len(value) {
		if c := value[i]; needsEncoding[c] {
			dst = append(append(dst, value[start:i]...), '%', hex[c>>4], hex[c&15])
			start = i + 1
		}
	}
	return append(dst, value[start:]...)
}

// AppendStrikesKey appends the key that counts the denials of m's counter
// towards its penalty. It is in the counter's slot.
func (m *Match) AppendStrikesKey(dst []byte) []byte {
	return append(append(dst, m.Key...), strikesSuffix...)
}

// AppendBanKey appends the key of the ban on m's counter. It is in the counter's slot.
func (m *Match) AppendBanKey(dst []byte) []byte {
	return append(append(dst, m.Key...), banSuffix...)
}

// RuleOfKey returns the name of the rule in a counter's, strike counter's or ban's key.
func RuleOfKey(key []byte) (name string, ok bool) {
	rest, ok := strings.CutPrefix(string(key), KeyPrefix)
	if !ok {
		return "", false
	}
	if tagged, shared := strings.CutPrefix(rest, "{"); shared {
		name, _, ok = strings.Cut(tagged, "}")
	} else {
		name, rest, _ = strings.Cut(rest, ":")
		ok = strings.Contains(rest, "={")
	}
	name, err := url.QueryUnescape(name)
	if !ok || err != nil || name == "" {
		return "", false
	}
	return name, true
}

// Makes reports whether key has the form of one of the rule's counters.
func (r *Rule) Makes(key string) bool {
	if len(r.key.gaps) == 0 {
		return key == r.key.shared+"}"
	}
	for _, gap := range r.key.gaps {
		rest, ok := strings.CutPrefix(key, gap.before)
		end := strings.IndexByte(rest, '}')
		if !ok || end < 0 {
			return false
		}
		key = rest[end:]
	}
	return key == "}"
}
