package override

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/policy"
)

// encode writes the time that each override has left, which means the same on
// any clock.
func (s *state) encode(m *wire.Message, now int64) {
	m.Count(len(s.seen))
	for writer, stamp := range s.seen {
		m.Uint(writer)
		m.Int(stamp)
	}
	m.Count(len(s.entries))
	for key, e := range s.entries {
		m.Text(key)
		m.Uint(e.version.writer)
		m.Int(e.version.stamp)
		m.Int(e.rate.Count)
		m.Int(int64(e.rate.Window))
		m.Bool(e.ends != never)
		m.Int(int64(e.left(now)))
	}
}

// decode reads what encode wrote at a time on this node's monotonic clock.
func decode(r *wire.Reader, written int64) (*state, error) {
	s := newState()
	for range r.Count() {
		writer, stamp := r.Uint(), r.Int()
		s.seen[writer] = stamp
	}
	for range r.Count() {
		key := r.Bytes()
		e := &entry{version: version{r.Uint(), r.Int()}, rate: policy.Rate{Count: r.Int(), Window: algo.Window(r.Int())}, ends: never}
		if expires, left := r.Bool(), r.Int(); expires {
			e.ends = written + min(left, int64(algo.MaxWindow))
		}
		var ok bool
		if e.rule, ok = policy.RuleOfKey(key); !ok || !s.hasSeen(e.version) {
			return nil, wire.ErrMalformed
		}
		s.entries[string(key)] = e
	}
	s.seal()
	return s, r.Err()
}

// The file is its header, the wall time, the state, and a CRC-32 of all those.
const (
	fileFormat = "sluice overrides "
	fileHeader = fileFormat + "1\n"
)

func (s *Set) save(current *state, now algo.Time) error {
	if s.config.Path == "" {
		return nil
	}
	m := wire.Message(fileHeader)
	m.Int(now.Wall)
	current.encode(&m, now.Mono)
	return atomicfile.Write(s.config.Path, binary.LittleEndian.AppendUint32(m, crc32.ChecksumIEEE(m)))
}

func (s *Set) load() (*state, error) {
	path := s.config.Path
	if path == "" {
		return newState(), nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return newState(), nil
	}
	if err != nil {
		return nil, err
	}
	damaged := fmt.Errorf("%s is damaged; restore it, or remove it to start without this node's overrides", path)
	end := len(data) - crc32.Size
	switch {
	case end < len(fileHeader) || !bytes.HasPrefix(data, []byte(fileFormat)):
		return nil, damaged
	case !bytes.HasPrefix(data, []byte(fileHeader)):
		return nil, fmt.Errorf("%s was written by a later release of Sluice", path)
	case crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]):
		return nil, damaged
	}
	r, now := wire.Read(data[len(fileHeader):end]), s.config.Now()
	age := max(now.Wall-r.Int(), 0)
	saved, err := decode(&r, now.Mono-age)
	if err != nil {
		return nil, damaged
	}
	return saved, nil
}
