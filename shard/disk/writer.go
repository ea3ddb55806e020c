package disk

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/shard"
)

// Disk use stays under three times the live data. A file is replaced before it
// passes 1.5 times, and its successor gains three bytes of images for each byte
// of changes, so that it is complete by 1.34 times.
const (
	imagesPerChange = 3
	// imageRate, in bytes a second, finishes a compaction when little changes.
	imageRate = 64 << 20
	// slack keeps a small keyspace from being compacted all the time.
	slack = 1 << 20

	planInterval = int64(5 * time.Millisecond)
)

// writer runs rounds.
type writer struct {
	Config
	openFile func(path string) (appender, error)
	file     *logFile
	older    []*survey         // files that the current one has yet to replace
	imaged   [shard.Count]bool // in the current file
	backlogs [shard.Count]shard.Backlog
	planned  int64 // when a round was last planned
	failed   bool
	status   Status
}

func openWriter(config Config, openFile func(string) (appender, error)) (*writer, error) {
	tx := config.Keyspace.NewTx()
	now := config.Now()
	tx.SetTime(now)
	surveys, err := load(config.Dir, tx)
	if err != nil {
		return nil, err
	}
	w := &writer{Config: config, openFile: openFile, planned: now.Mono}
	if len(surveys) == 0 {
		return w, w.startFile(1)
	}
	newest := surveys[len(surveys)-1]
	file, err := openFile(newest.path)
	if err != nil {
		return nil, err
	}
	w.file, w.older = newLogFile(file, newest.generation, newest.committed), surveys[:len(surveys)-1]
	for i, offset := range newest.images {
		w.imaged[i] = offset != 0
	}
	if torn := newest.size - newest.committed; torn > 0 {
		w.Log.Warn("dropped a torn tail: a write that was cut short, and never acknowledged as saved", "file", newest.path, "bytes", torn)
		if err := w.file.rewind(); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return w, nil
}

func (w *writer) startFile(generation uint64) error {
	path := filePath(w.Dir, generation)
	err := atomicfile.Write(path, appendFileHeader(nil))
	var file appender
	if err == nil {
		file, err = w.openFile(path)
	}
	if err != nil {
		_ = os.Remove(path) // the old file carries on, so it must stay the newest
		return err
	}
	if old := w.file; old != nil {
		w.older = append(w.older, &survey{path: filePath(w.Dir, old.generation), size: old.size})
		_ = old.file.Close() // synced by the caller
	}
	w.file, w.imaged = newLogFile(file, generation, int64(fileHeader)), [shard.Count]bool{}
	return nil
}

// round saves what has changed.
func (w *writer) round(compact bool) error {
	defer w.updateStatus()
	if w.failed {
		if err := w.file.rewind(); err != nil {
			return err
		}
	}
	err := w.tryRound(compact)
	if w.failed = err != nil; w.failed {
		w.Keyspace.Resend()
		_ = w.file.rewind() // to free the space; the next round insists
		return err
	}
	return w.dropOlder()
}

func (w *writer) tryRound(compact bool) error {
	now := w.Now()
	var images shard.Shards
	// Rounds that follow each other closely are small, and planning reads every shard.
	if elapsed := now.Mono - w.planned; compact || w.failed || !w.hasEveryImage() || elapsed == 0 || elapsed >= planInterval {
		var err error
		if images, err = w.plan(compact, elapsed); err != nil {
			return err
		}
		w.planned = now.Mono
	}
	imaged := w.imaged
	w.Keyspace.Collect(now, &images, func(block shard.Block) {
		if index, isImage, _ := block.Header(); isImage {
			imaged[index] = true
		}
		w.file.append(blockFrame, block)
	})
	if err := w.file.commit(); err != nil {
		return err
	}
	w.imaged = imaged
	return nil
}

// plan starts a new file if it is time, and picks the round's images.
func (w *writer) plan(compact bool, elapsed int64) (images shard.Shards, err error) {
	w.Keyspace.Backlogs(&w.backlogs)
	var live, changed int64
	for _, b := range w.backlogs {
		live, changed = live+int64(b.Image), changed+int64(b.Changed)
	}
	w.status.LiveBytes = live
	if len(w.older) == 0 && w.hasEveryImage() && (compact || w.file.size+changed > live*3/2+slack) {
		if err := w.file.file.Sync(); err != nil { // its last seal
			return images, err
		}
		if err := w.startFile(w.file.generation + 1); err != nil {
			return images, err
		}
	}
	images, size := w.chooseImages(imagesPerChange*changed + imageRate/1000*(elapsed/1e6))
	w.file.expect(changed + size)
	return images, nil
}

// chooseImages picks shards that the current file has no image of: at least
// one, and as many as the budget covers. It returns what they add to the round.
func (w *writer) chooseImages(budget int64) (images shard.Shards, added int64) {
	for i, b := range w.backlogs {
		if !w.imaged[i] && budget >= 0 {
			images.Add(i)
			budget -= int64(b.Image)
			added += int64(b.Image - b.Changed)
		}
	}
	return images, added
}

func (w *writer) hasEveryImage() bool {
	for _, imaged := range w.imaged {
		if !imaged {
			return false
		}
	}
	return true
}

// dropOlder ends a compaction, once the current file stands alone.
func (w *writer) dropOlder() error {
	if len(w.older) == 0 || !w.hasEveryImage() {
		return nil
	}
	for _, old := range w.older {
		if err := os.Remove(old.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	w.older = nil
	w.status.Compactions++
	return nil
}

func (w *writer) updateStatus() {
	w.status.Compacting, w.status.DiskBytes = len(w.older) > 0, w.file.size
	for _, old := range w.older {
		w.status.DiskBytes += old.size
	}
}
