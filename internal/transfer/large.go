package transfer

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/internal/slot"
)

// copyInPages copies a long collection without holding it. The key is watched,
// so that the pages are known to be of one value.
func (j *job) copyInPages(ctx context.Context, k *key) error {
	conn, release := j.from.client.Dedicate()
	defer release()
	defer conn.Close() // it may still be watching, so it must not be used again
	if _, err := j.from.sendOn(ctx, conn, command{"WATCH", k.name}); err != nil {
		return err
	}
	s := j.stage(k)
	defer s.discard(ctx)
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		var err error
		if cursor, err = j.readPage(ctx, k, cursor); hasCode(err, "WRONGTYPE") {
			k.outcome = changed
			return nil
		} else if err != nil {
			return err
		}
		if err := j.screen(ctx, []*key{k}); err != nil || k.outcome != undecided {
			return err
		}
		if err := s.add(ctx); err != nil {
			return err
		}
	}

	var p pipeline
	exec := p.atomically(command{"PTTL", k.name})
	replies, err := j.from.sendOn(ctx, conn, p...)
	if err != nil {
		return err
	}
	if replies[exec].IsNil() {
		k.outcome = changed
		return nil
	}
	ttl, err := replies[exec].AsIntSlice()
	if err != nil || len(ttl) != 1 {
		return j.from.blame(errReply)
	}
	k.setTTL(ttl[0], time.Now())
	return s.publish(ctx)
}

// readPage puts a page in k.items. It returns where the next starts, or 0.
func (j *job) readPage(ctx context.Context, k *key, cursor uint64) (next uint64, err error) {
	start := strconv.FormatUint(cursor, 10)
	if strings.HasSuffix(k.kind.page[0], "SCAN") {
		var page rueidis.ScanEntry
		page, err = ask(ctx, j.from, (*rueidis.RedisMessage).AsScanEntry, k.with(k.kind.page, start, "COUNT", strconv.Itoa(pageItems))...)
		k.items, next = page.Elements, page.Cursor
	} else {
		last := strconv.FormatUint(cursor+pageItems-1, 10)
		k.items, err = ask(ctx, j.from, (*rueidis.RedisMessage).AsStrSlice, k.with(k.kind.page, start, last)...)
		if len(k.items) == pageItems*k.kind.width {
			next = cursor + pageItems
		}
	}
	if len(k.items)%k.kind.width != 0 {
		return 0, j.from.blame(errReply)
	}
	return next, err
}

// stagingTTL clears up after a copy that was killed. Each page renews it.
const stagingTTL = 10 * time.Minute

// staging builds a value on the target under another name, and then renames it.
type staging struct {
	key    *key
	node   *node
	name   string
	exists bool
}

func (j *job) stage(k *key) *staging {
	name := "sluice-copy:" + rand.Text()
	// RENAME needs one slot, and not every key can be put in a {tag}.
	return &staging{key: k, node: j.to[j.target.owner(k.name)], name: inSlot(name, slot.Of([]byte(k.name)))}
}

// inSlot extends a name until it falls in the slot.
func inSlot(prefix string, want uint16) string {
	name := []byte(prefix)
	for n := int64(0); slot.Of(name) != want; n++ {
		name = strconv.AppendInt(name[:len(prefix)], n, 36)
	}
	return string(name)
}

// add appends the key's items.
func (s *staging) add(ctx context.Context) error {
	for c := range s.key.addTo(s.name) {
		var p pipeline
		exec := p.atomically(command{"EXISTS", s.name}, c, expire(s.name, strconv.FormatInt(stagingTTL.Milliseconds(), 10)))
		existed := s.exists
		s.exists = true
		replies, err := s.node.apply(ctx, p)
		if err != nil {
			return err
		}
		if counts, _ := replies[exec].AsIntSlice(); existed && (len(counts) == 0 || counts[0] == 0) {
			return s.node.blame(errors.New("a large key was evicted or deleted while it was being written"))
		}
	}
	return nil
}

// publish gives the value its TTL and its name at once, unless it has expired.
func (s *staging) publish(ctx context.Context) error {
	k := s.key
	ttl := k.ttl(time.Now())
	if k.outcome == Expired || !s.exists {
		k.outcome = Expired
		return nil
	}
	var p pipeline
	p.atomically(expire(s.name, ttl), command{"RENAME", s.name, k.name})
	if _, err := s.node.apply(ctx, p); err != nil {
		return err
	}
	k.outcome, s.exists = Copied, false
	return nil
}

// discard deletes what was not published, also when the copy is being stopped.
func (s *staging) discard(ctx context.Context) {
	if s.exists {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_, _ = s.node.send(ctx, command{"DEL", s.name}) // failing that, it expires
	}
}
