package transfer

import (
	"context"
	"slices"
	"strconv"
	"time"
)

// write replaces each key in one command or one transaction.
func (j *job) write(ctx context.Context, group []*key) error {
	pipelines := make([]pipeline, len(j.to))
	now := time.Now()
	for k := range pending(group) {
		if k.kind.add != "" && (len(k.items) > pageItems*k.kind.width || totalLength(k.items) > pageBytes) {
			if err := j.writeStaged(ctx, k); err != nil {
				return err
			}
			now = time.Now()
		}
	}
	for k := range pending(group) {
		ttl := k.ttl(now)
		if k.outcome == Expired {
			continue
		}
		if k.kind == cell {
			arrival := now.Add(k.deadline.Sub(now) + j.target.clockLead)
			k.items[0] = strconv.FormatInt(arrival.UnixNano(), 10)
		}
		pipelines[j.target.owner(k.name)].replace(k, ttl)
		k.outcome = Copied
	}
	for i, p := range pipelines {
		if _, err := j.to[i].apply(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) replace(k *key, ttl string) {
	switch {
	case k.kind.add != "":
		commands := slices.AppendSeq([]command{{"DEL", k.name}}, k.addTo(k.name))
		p.atomically(append(commands, expire(k.name, ttl))...)
	case ttl == "":
		*p = append(*p, command{"SET", k.name, k.items[0]})
	default:
		*p = append(*p, command{"SET", k.name, k.items[0], "PX", ttl})
	}
}

func expire(name, ttl string) command {
	if ttl == "" {
		return command{"PERSIST", name}
	}
	return command{"PEXPIRE", name, ttl}
}

// writeStaged writes a value that was read whole, but is too large for one transaction.
func (j *job) writeStaged(ctx context.Context, k *key) error {
	s := j.stage(k)
	defer s.discard(ctx)
	if err := s.add(ctx); err != nil {
		return err
	}
	return s.publish(ctx)
}
