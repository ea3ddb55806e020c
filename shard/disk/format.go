package disk

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// The format is described for users in docs/format.md.
const (
	magic      = "SLUICEDB"
	version    = 1
	fileHeader = len(magic) + 4

	// A frame is a kind, the payload's length, the payload's checksum, a checksum
	// of those and of the frame's offset, and then the payload.
	frameHeader = 4 + 8 + 4 + 4

	blockFrame  = "BLCK" // holds a shard.Block
	commitFrame = "CMIT" // the blocks since the last one count from here on
	sealFrame   = "SEAL" // everything before this had reached the disk
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksum = errors.New("wrong checksum")
)

func appendFileHeader(dst []byte) []byte {
	return binary.LittleEndian.AppendUint32(append(dst, magic...), version)
}

func appendFrameHeader(dst []byte, kind string, payload []byte, offset int64) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint64(append(dst, kind...), uint64(len(payload)))
	dst = binary.LittleEndian.AppendUint32(dst, crc32.Checksum(payload, castagnoli))
	return binary.LittleEndian.AppendUint32(dst, headerSum(dst[start:], offset))
}

// headerSum covers the offset, so that a frame is valid only where it was written.
func headerSum(header []byte, offset int64) uint32 {
	return crc32.Update(uint32(offset), castagnoli, header[:frameHeader-4])
}

func validHeader(header []byte, offset int64) bool {
	return binary.LittleEndian.Uint32(header[frameHeader-4:]) == headerSum(header, offset)
}

// frameReader reads the frames of one file.
type frameReader struct {
	in           *bufio.Reader
	offset, size int64
	payload      []byte
}

type newerVersionError uint32

func (v newerVersionError) Error() string {
	return fmt.Sprintf("it has format version %d, and this release reads up to %d", uint32(v), version)
}

func newFrameReader(file io.ReaderAt, size int64) (*frameReader, error) {
	r := &frameReader{offset: int64(fileHeader), size: size}
	r.in = bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, 256<<10)))
	var header [fileHeader]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return nil, fmt.Errorf("cannot read its header: %w", err)
	}
	switch found := binary.LittleEndian.Uint32(header[len(magic):]); {
	case string(header[:len(magic)]) != magic || found == 0:
		return nil, errors.New("it does not start as a Sluice file does")
	case found > version:
		return nil, newerVersionError(found)
	}
	return r, nil
}

// next returns a frame, whose payload is valid until the next call. The error is
// io.EOF at the end, and io.ErrUnexpectedEOF if the frame is cut short. After an
// error, offset is still where the frame starts.
func (r *frameReader) next() (kind string, payload []byte, err error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return "", nil, err
	}
	if !validHeader(header[:], r.offset) {
		return "", nil, errChecksum
	}
	length := binary.LittleEndian.Uint64(header[4:])
	if length > uint64(r.size-r.offset-frameHeader) {
		return "", nil, io.ErrUnexpectedEOF
	}
	r.payload = slices.Grow(r.payload[:0], int(length))[:length]
	if _, err := io.ReadFull(r.in, r.payload); err != nil {
		return "", nil, err
	}
	if crc32.Checksum(r.payload, castagnoli) != binary.LittleEndian.Uint32(header[12:]) {
		return "", nil, errChecksum
	}
	r.offset += frameHeader + int64(length)
	return string(header[:4]), r.payload, nil
}

// sealedAfter reports whether a seal follows the offset. If so, a bad frame
// there was once good, and is not the work of a write that a crash cut short.
func sealedAfter(file io.ReaderAt, offset, size int64) (bool, error) {
	in := bufio.NewReader(io.NewSectionReader(file, offset, size-offset))
	for ; offset+frameHeader <= size; offset++ {
		header, err := in.Peek(frameHeader)
		if err != nil {
			return false, err
		}
		if string(header[:4]) == sealFrame && validHeader(header, offset) {
			return true, nil
		}
		_, _ = in.Discard(1) // it has just been peeked
	}
	return false, nil
}
