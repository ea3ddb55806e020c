package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Request holds one request's fields and the memory to match them in. The zero
// value is ready. Reuse one through Reset, on one goroutine at a time, and it
// stops allocating. A field's name ignores ASCII letter case; its value does not.
//
// A field that cannot be added is reported by the Match or AppendKey that follows.
type Request struct {
	fields []field
	err    error

	// The fields again, by their numbers in one policy.
	present uint64
	values  [MaxFields]string
	ip      netip.Addr

	others                 []string // names that the policy does not use
	found                  []int    // indexes of matching rules, in order
	matches                []Match
	replaced               []Replaced
	keys, digits, reversed []byte
}

type field struct{ name, value string }

var (
	errNotAPair      = errors.New("a field must be name=value")
	errTooManyFields = fmt.Errorf("a request has at most %d fields", MaxFields)
)

// Reset drops the fields.
func (r *Request) Reset() { r.fields, r.err = r.fields[:0], nil }

// Add adds a field.
func (r *Request) Add(name, value string) {
	if uint(len(name)-1) < MaxName && len(value) <= MaxValue && len(r.fields) < MaxFields {
		r.fields = append(r.fields, field{name, value})
	} else {
		r.refuse(name)
	}
}

// AddPair adds a field given as name=value. It keeps pair, which must not
// change until the last Match or AppendKey of these fields has returned.
func (r *Request) AddPair(pair []byte) {
	text := stringOf(pair)
	for i := range len(text) { // names are too short for IndexByte to pay
		if text[i] == '=' {
			r.Add(text[:i], text[i+1:])
			return
		}
	}
	r.refuse("")
}

// Fields yields the names and values that have been added.
func (r *Request) Fields(yield func(name, value string) bool) {
	for _, f := range r.fields {
		if !yield(f.name, f.value) {
			return
		}
	}
}

func (r *Request) refuse(name string) {
	switch {
	case r.err != nil:
	case len(r.fields) == MaxFields:
		r.err = errTooManyFields
	case name == "":
		r.err = fmt.Errorf("%w, and field %d is not", errNotAPair, len(r.fields)+1)
	case len(name) > MaxName:
		r.err = fmt.Errorf("the name of field %.32q is over %d bytes", name, MaxName)
	default:
		r.err = fmt.Errorf("field %q is over %d bytes", name, MaxValue)
	}
}

// bind files the values under their numbers in p.
func (r *Request) bind(p *Policy) error {
	if r.err != nil {
		return r.err
	}
	r.present, r.others = 0, r.others[:0]
	for _, f := range r.fields {
		number := findName(p.fields, f.name)
		switch {
		case number >= 0 && !r.has(number):
			r.values[number] = f.value
			r.present |= 1 << number
		case number < 0 && findName(r.others, f.name) < 0:
			r.others = append(r.others, f.name)
		default:
			return fmt.Errorf("field %q is given twice", f.name)
		}
	}
	if r.has(ipField) {
		var ok bool
		if r.ip, ok = parseAddress(r.values[ipField]); !ok {
			return errors.New(`field "ip" is not an IPv4 or IPv6 address`)
		}
	}
	return nil
}

func findName(names []string, name string) int {
	for i, known := range names {
		if len(known) == len(name) && (known == name || known[0]|' ' == name[0]|' ' && strings.EqualFold(known, name)) {
			return i
		}
	}
	return -1
}

func (r *Request) has(field int) bool { return r.present>>uint(field)&1 != 0 }

// addFound notes a matching rule, which the index may reach by several ways.
// It stops at one over the limit.
func (r *Request) addFound(rule *Rule) {
	at := len(r.found)
	if at > MaxMatches || slices.Contains(r.found, rule.Index) {
		return
	}
	r.found = append(r.found, 0)
	for ; at > 0 && r.found[at-1] > rule.Index; at-- {
		r.found[at] = r.found[at-1]
	}
	r.found[at] = rule.Index
}
