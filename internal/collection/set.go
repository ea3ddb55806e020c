package collection

import "iter"

// Set holds distinct members, in the order they were added.
type Set struct {
	members Hash // with empty values
}

// Len returns the number of members.
func (s *Set) Len() int { return s.members.Len() }

// Bytes estimates the set's heap footprint.
func (s *Set) Bytes() int { return s.members.Bytes() }

// Has reports whether member is in the set.
func (s *Set) Has(member []byte) bool {
	_, ok := s.members.Get(member)
	return ok
}

// All visits the members, oldest first.
func (s *Set) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s.members.each(func(member, _ []byte) bool { return yield(member) })
	}
}

// Add inserts member, and reports whether it is new.
func (s *Set) Add(j *Journal, member []byte) bool { return s.members.Set(j, member, nil) }

// Remove deletes member, and reports whether it was there.
func (s *Set) Remove(j *Journal, member []byte) bool { return s.members.Remove(j, member) }

// Filter returns a new set of the members that keep accepts.
func (s *Set) Filter(keep func(member []byte) bool) *Set {
	return &Set{s.members.filter(0, keep)}
}

// Union returns a new set of the members of one or more others.
func Union(sets []*Set) *Set {
	largest, total := sets[0], 0
	for _, s := range sets {
		if total += s.Len(); s.Len() > largest.Len() {
			largest = s
		}
	}
	union := &Set{largest.members.filter(min(total-largest.Len(), largest.Len()), keepAll)}
	for _, s := range sets {
		if s != largest {
			for member := range s.All() {
				union.Add(nil, member)
			}
		}
	}
	return union
}

// AppendBinary appends the disk form: oldest first, each member as a uvarint
// length and its bytes.
func (s *Set) AppendBinary(dst []byte) []byte {
	for member := range s.All() {
		dst = appendElement(dst, nil, member)
	}
	return dst
}

// DecodeSet reads all of data, as written by AppendBinary.
func DecodeSet(data []byte) (*Set, error) {
	if _, err := packed(data).validate(); err != nil {
		return nil, err
	}
	s := new(Set)
	for rest := packed(data); len(rest) > 0; {
		var member []byte
		if member, rest = rest.next(); !s.Add(nil, member) {
			return nil, ErrCorrupt
		}
	}
	return s, nil
}
