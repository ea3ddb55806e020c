package algo

import (
	"encoding/binary"
	"errors"
)

var errLogData = errors.New("sliding log data is malformed")

// AppendBinary appends the log as unsigned varints: the limit, the window in
// milliseconds, the number of entries, and then for each entry, newest first,
// its units and (but for the oldest) the nanoseconds back to the next. No clock
// reading is included, so the caller keeps Expires. An empty log is no bytes.
func (g *Log) AppendBinary(dst []byte) []byte {
	n := g.entries.len()
	if n == 0 {
		return dst
	}
	dst = binary.AppendUvarint(dst, uint64(g.count))
	dst = binary.AppendUvarint(dst, uint64(g.window/millisecond))
	dst = binary.AppendUvarint(dst, uint64(n))
	for i := n - 1; i > 0; i-- {
		e, older := g.entries.at(i), g.entries.at(i-1)
		dst = binary.AppendUvarint(dst, uint64(e.total-older.total))
		dst = binary.AppendUvarint(dst, uint64(e.at-older.at))
	}
	return binary.AppendUvarint(dst, uint64(g.entries.at(0).total-g.dropped))
}

// DecodeLog reads all of data, as AppendBinary wrote it, into a log that
// expires at the given Mono time. It allocates in proportion to len(data).
func DecodeLog(data []byte, expires int64) (*Log, error) {
	g := new(Log)
	if err := g.Decode(data, expires); err != nil {
		return nil, err
	}
	return g, nil
}

// Decode is DecodeLog into a log whose buffer it reuses. After an error the log
// is fit only for another Decode.
func (g *Log) Decode(data []byte, expires int64) error {
	*g = Log{entries: ring{slots: g.entries.slots}}
	if len(data) == 0 {
		return nil
	}
	r := varintReader{data: data}
	g.count = r.next(0, MaxCount)
	g.window = Window(r.next(1, int64(MaxWindow/millisecond))) * millisecond
	n := int(r.next(1, int64(min(MaxLogEntries, len(data)/2))))
	if r.failed {
		return errLogData
	}
	g.entries.keep(0, n)
	// Totals count down from 0 at the newest entry.
	var age, units int64
	for i := n - 1; i >= 0 && !r.failed; i-- {
		*g.entries.at(i) = entry{at: expires - int64(g.window) - age, total: -units}
		units += r.next(1, MaxCount-units)
		if i > 0 {
			age += r.next(1, int64(g.window)-1-age)
		}
	}
	if r.failed || len(r.data) > 0 {
		return errLogData
	}
	g.dropped = -units
	return nil
}

// varintReader remembers a failure, so that its user checks once.
type varintReader struct {
	data   []byte
	failed bool
}

// next reads a value from least to most, which are not negative.
func (r *varintReader) next(least, most int64) int64 {
	v, n := binary.Uvarint(r.data)
	if n <= 0 || v < uint64(least) || v > uint64(most) {
		r.failed = true
		return 0
	}
	r.data = r.data[n:]
	return int64(v)
}
