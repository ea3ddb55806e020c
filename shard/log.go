package shard

import "github.com/sluice/sluice/algo"

// maxShortLog is the most instants that a sliding log keeps in its record. Most
// logs guard small limits, and unpacking one costs far less than the three cache
// misses and the collector's attention that an object would.
const maxShortLog = 16

// log returns the key's sliding log, or an empty one. Unless it is an object it
// is the transaction's, and changing it changes nothing.
func (e *Entry) log() *algo.Log {
	if e.kind == SlidingLog {
		return e.Object().(*algo.Log)
	}
	var packed []byte
	if e.kind == shortLog {
		packed = e.rec.counted()
	}
	_ = e.tx.log.Decode(packed, int64(e.Deadline())) // written here, or checked by holdsLog
	return &e.tx.log
}

func (r record) holdsLog() bool {
	log, err := algo.DecodeLog(r.counted(), int64(r.deadline()))
	return err == nil && log.Len() > 0
}

func (e *Entry) decideLog(limit *algo.Limit, cost int64, d *algo.Decision, commit bool) error {
	if e.kind != None && e.Kind() != SlidingLog {
		return algo.ErrWrongKind
	}
	log := e.log()
	if err := log.Decide(limit, cost, e.tx.now, d); err != nil || !commit {
		return err
	}
	if d.Limited {
		cost = 0
	}
	if cost == 0 && log.Limit() == *limit {
		return nil
	}
	if journal := e.tx.Journal(); journal != nil && e.kind == SlidingLog {
		journal.Add(log.CommitUndoable(limit, cost, e.tx.now))
	} else {
		log.Commit(limit, cost, e.tx.now)
	}
	if e.kind == SlidingLog {
		e.SetDeadline(Deadline(log.Expires()))
	} else {
		e.putLog(log)
	}
	return nil
}

// putLog stores the transaction's log: packed if it is short, else as an object.
func (e *Entry) putLog(log *algo.Log) {
	var buf [maxValue]byte
	deadline := Deadline(log.Expires())
	if value := log.AppendBinary(buf[:1]); log.Len() <= maxShortLog && len(value) <= maxValue {
		// It has room to grow, so that its record seldom moves.
		value[0] = byte(len(value) - 1)
		e.put(shortLog, buf[:min((len(value)+31)&^31, maxValue)], nil, deadline)
		return
	}
	object := *log
	*log = algo.Log{}
	e.SetObject(SlidingLog, &object, deadline)
}
