package disk

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

const nameFormat = "counts-%010d.sluice"

func filePath(dir string, generation uint64) string {
	return filepath.Join(dir, fmt.Sprintf(nameFormat, generation))
}

func listGenerations(dir string) (generations []uint64, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		var generation uint64
		if _, err := fmt.Sscanf(entry.Name(), "counts-%d.", &generation); err == nil && fmt.Sprintf(nameFormat, generation) == entry.Name() {
			generations = append(generations, generation)
		}
	}
	slices.Sort(generations)
	return generations, err
}

// appender is the file, as far as a writer needs it. Tests make it fail.
type appender interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// logFile appends frames to one generation's file.
type logFile struct {
	file       appender
	generation uint64
	size       int64 // with what is still in buf
	committed  int64
	header     []byte

	// buf mirrors the file's pages, so that whole ones can be written directly:
	// buf[from:to] is what has yet to be written.
	buf      []byte
	from, to int
	err      error
}

const (
	pageSize = 4096
	// Serving waits while a write is gathered, and the round waits for its turn
	// after each. So they are small, unless there would be very many.
	minWrite, maxWrite = 256 << 10, 4 << 20
	writesPerRound     = 128
)

func newLogFile(file appender, generation uint64, committed int64) *logFile {
	f := &logFile{file: file, generation: generation, size: committed, committed: committed}
	f.flush()
	f.expect(0)
	return f
}

// expect sizes the buffer for a round. Go puts one this large on a page boundary.
func (f *logFile) expect(bytes int64) {
	if size := int(min(max(bytes/writesPerRound&^(minWrite-1), minWrite), maxWrite)); size != len(f.buf) {
		f.buf = make([]byte, size)
	}
}

// append leaves any error for commit to report.
func (f *logFile) append(kind string, payload []byte) {
	f.header = appendFrameHeader(f.header[:0], kind, payload, f.size)
	for _, p := range [...][]byte{f.header, payload} {
		for len(p) > 0 {
			n := copy(f.buf[f.to:], p)
			p, f.size = p[n:], f.size+int64(n)
			if f.to += n; f.to == len(f.buf) {
				f.flush()
			}
		}
	}
}

func (f *logFile) flush() {
	if f.err == nil && f.from < f.to {
		_, f.err = f.file.WriteAt(f.buf[f.from:f.to], f.size-int64(f.to-f.from))
	}
	f.from = int(f.size % pageSize)
	f.to = f.from
}

// commit makes the blocks since the last commit durable, all or none.
func (f *logFile) commit() error {
	if f.size == f.committed {
		return nil
	}
	f.append(commitFrame, nil)
	if f.flush(); f.err == nil {
		f.err = f.file.Sync()
	}
	f.append(sealFrame, nil)
	if f.flush(); f.err == nil {
		f.committed = f.size
	}
	return f.err
}

// rewind drops whatever follows the last commit. After a failed sync nothing
// there can be trusted, even if a later one succeeds.
func (f *logFile) rewind() error {
	f.size, f.err, f.to = f.committed, nil, f.from
	f.flush()
	return f.file.Truncate(f.committed)
}
