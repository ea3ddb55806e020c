package disk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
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
	out        *bufio.Writer
	size       int64 // with what is still in out
	committed  int64
	header     []byte
}

const writeSize = 64 << 10

// createFile makes a file that has a whole header or does not exist.
func createFile(dir string, generation uint64) error {
	temporary := filepath.Join(dir, "new.tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(appendFileHeader(nil))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, filePath(dir, generation)); err != nil {
		return err
	}
	return syncDir(dir)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot be asked to
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func newLogFile(file appender, generation uint64, committed int64) *logFile {
	f := &logFile{file: file, generation: generation, size: committed, committed: committed}
	f.out = bufio.NewWriterSize(io.NewOffsetWriter(file, committed), writeSize)
	return f
}

// append leaves any error for commit to report.
func (f *logFile) append(kind string, payload []byte) {
	f.header = appendFrameHeader(f.header[:0], kind, payload, f.size)
	_, _ = f.out.Write(f.header)
	_, _ = f.out.Write(payload)
	f.size += int64(frameHeader + len(payload))
}

// commit makes the blocks since the last commit durable, all or none.
func (f *logFile) commit() error {
	if f.size == f.committed {
		return nil
	}
	f.append(commitFrame, nil)
	if err := f.out.Flush(); err != nil {
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	f.append(sealFrame, nil)
	if err := f.out.Flush(); err != nil {
		return err
	}
	f.committed = f.size
	return nil
}

// rewind drops whatever follows the last commit. After a failed sync nothing
// there can be trusted, even if a later one succeeds.
func (f *logFile) rewind() error {
	f.size = f.committed
	f.out.Reset(io.NewOffsetWriter(f.file, f.committed))
	return f.file.Truncate(f.committed)
}
