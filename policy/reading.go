package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/sluice/sluice/internal/atomicfile"
)

// Load reads and parses the file at path, once.
func Load(path string) (*Policy, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := readText(file, 0)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return Parse(text)
}

// readText reads just enough past MaxText for Parse to refuse it.
func readText(r io.Reader, size int64) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, min(size, MaxText)+bytes.MinRead))
	_, err := buffer.ReadFrom(io.LimitReader(r, MaxText+1))
	return buffer.Bytes(), err
}

// reading is what a path held at one moment.
type reading struct {
	text []byte
	err  error
	info os.FileInfo
	file *os.File // open until release
}

func read(path string) (r reading) {
	if r.info, r.err = os.Stat(path); r.err != nil {
		return r
	}
	if !r.info.Mode().IsRegular() { // opening a pipe could block for ever
		return reading{err: fmt.Errorf("%s is not a regular file", path)}
	}
	if r.file, r.err = os.Open(path); r.err != nil {
		return r
	}
	if r.info, r.err = r.file.Stat(); r.err == nil {
		r.text, r.err = readText(r.file, r.info.Size())
	}
	if runtime.GOOS == "windows" { // where an open file cannot be replaced
		r.release()
	}
	return r
}

func (r *reading) release() {
	if r.file != nil {
		_ = r.file.Close() // it was only read
		r.file = nil
	}
}

func (r *reading) same(other *reading) bool {
	return bytes.Equal(r.text, other.text) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

// replacedBy reports whether the path has come to name another file.
func (r *reading) replacedBy(next *reading) bool {
	return r.err == nil && next.err == nil && !os.SameFile(r.info, next.info)
}

// unchanged reports whether the file is still open and holds what was read.
func (r *reading) unchanged() bool {
	if r.file == nil {
		return false
	}
	text, err := readText(io.NewSectionReader(r.file, 0, MaxText+1), int64(len(r.text)))
	return err == nil && bytes.Equal(text, r.text)
}

// save replaces the file at path, whole or not at all. Only its owner can read
// it, since rules name API keys.
func save(path, text string) error { return atomicfile.Write(path, []byte(text)) }
