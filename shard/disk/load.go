package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/sluice/sluice/shard"
)

// survey is what a first reading of a file finds. Nothing is loaded or changed
// until every file has passed it.
type survey struct {
	path       string
	generation uint64
	size       int64
	committed  int64 // where the last whole commit, with its seal, ends
	// images has the offset of each shard's latest committed image, or 0.
	images [shard.Count]int64
}

func (s *survey) hasEveryImage() bool { return !slices.Contains(s.images[:], 0) }

func (s *survey) read(file io.ReaderAt) error {
	frames, err := newFrameReader(file, s.size)
	if err != nil {
		return err
	}
	s.committed = frames.offset
	images := map[int]int64{} // since the last commit
	for {
		offset := frames.offset
		kind, payload, err := frames.next()
		if err != nil {
			return s.judgeEnd(file, offset, err)
		}
		switch kind {
		case blockFrame:
			index, isImage, err := shard.Block(payload).Header()
			if err != nil {
				return fmt.Errorf("byte %d: %w", offset, err)
			}
			if isImage {
				images[index] = offset
			}
		case commitFrame:
			for index, offset := range images {
				s.images[index] = offset
			}
			clear(images)
			s.committed = frames.offset
		case sealFrame:
			s.committed = frames.offset
		default:
			return fmt.Errorf("byte %d: unknown kind of frame", offset)
		}
	}
}

// judgeEnd tells a torn tail, which is no error, from damage.
func (s *survey) judgeEnd(file io.ReaderAt, offset int64, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	if errors.Is(err, errChecksum) {
		sealed, readErr := sealedAfter(file, offset, s.size)
		if !sealed && readErr == nil {
			return nil
		}
	}
	return fmt.Errorf("byte %d: %w", offset, err)
}

// restore applies the file's committed blocks, but for those that a later image
// replaces.
func (s *survey) restore(file io.ReaderAt, tx *shard.Tx, later []*survey) error {
	frames, err := newFrameReader(file, s.committed)
	if err != nil {
		return err
	}
	for frames.offset < s.committed {
		offset := frames.offset
		kind, payload, err := frames.next()
		if err == nil && kind == blockFrame {
			index, _, _ := shard.Block(payload).Header() // the survey checked it
			imagedLater := slices.ContainsFunc(later, func(l *survey) bool { return l.images[index] != 0 })
			if offset >= s.images[index] && !imagedLater {
				err = tx.Restore(payload)
			}
		}
		if err != nil {
			return fmt.Errorf("byte %d: %w", offset, err)
		}
	}
	return nil
}

// withFile calls do with the open file, and words any error for an operator.
func (s *survey) withFile(do func(*os.File) error) error {
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	if s.size, err = file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if err = do(file); err == nil {
		return nil
	}
	if _, newer := errors.AsType[newerVersionError](err); newer {
		return fmt.Errorf("cannot open %s: %w. Run the release that wrote it, or a later one; nothing was changed", s.path, err)
	}
	return damaged(s.path, err)
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged: %w. Restore the directory from a backup, or move it away to start with no counts; nothing was changed", path, cause)
}

// load reads the directory's files into the transaction's keyspace, and returns
// their surveys, oldest first.
func load(dir string, tx *shard.Tx) ([]*survey, error) {
	generations, err := listGenerations(dir)
	if err != nil {
		return nil, err
	}
	var surveys []*survey
	for _, generation := range generations {
		s := &survey{path: filePath(dir, generation), generation: generation}
		if err := s.withFile(func(file *os.File) error { return s.read(file) }); err != nil {
			return nil, err
		}
		surveys = append(surveys, s)
	}
	if err := checkComplete(surveys); err != nil {
		return nil, err
	}
	for i, s := range surveys {
		if err := s.withFile(func(file *os.File) error { return s.restore(file, tx, surveys[i+1:]) }); err != nil {
			return nil, err
		}
	}
	return surveys, nil
}

// checkComplete looks for what is missing: the files must go back, without a
// gap, to one that has an image of every shard.
func checkComplete(surveys []*survey) error {
	for i, s := range slices.Backward(surveys) {
		neverWritten := len(surveys) == 1 && s.generation == 1 && s.committed == int64(fileHeader)
		switch {
		case i < len(surveys)-1 && s.committed < s.size:
			return damaged(s.path, errors.New("it is cut short"))
		case s.hasEveryImage() || neverWritten:
			return nil
		case i == 0 || surveys[i-1].generation != s.generation-1:
			return damaged(s.path, errors.New("it is cut short, or the file before it is missing"))
		}
	}
	return nil
}
