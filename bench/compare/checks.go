package compare

import (
	"bytes"

	"github.com/sluice/sluice/bench/load"
)

// verdict is Invalid unless the reply is plausible.
func verdict(plausible, allowed bool) load.Verdict {
	switch {
	case !plausible:
		return load.Invalid
	case allowed:
		return load.Allowed
	}
	return load.Denied
}

// shape accepts any reply of a RESP type, but not a null.
func shape(respType byte) load.Check {
	return func(r *load.Reply) load.Verdict { return verdict(r.Type == respType && r.Len >= 0, true) }
}

var status, integer, bulk, array = shape('+'), shape(':'), shape('$'), shape('*')

func null(r *load.Reply) load.Verdict { return verdict(r.Type == '$' && r.Len == -1, true) }

func positive(r *load.Reply) load.Verdict { return verdict(r.Type == ':' && r.Ints[0] > 0, true) }

func isArray(r *load.Reply, length, ints int) bool {
	return r.Type == '*' && r.Len == length && r.Count == ints
}

// countAndExpiry checks the EXEC of an INCRBY and an EXPIRE.
func countAndExpiry(r *load.Reply) load.Verdict {
	return verdict(isArray(r, 2, 2) && r.Ints[0] > 0 && r.Ints[1] == 1, true)
}

// quota is a limit, and checks the decisions that are made under it.
type quota int64

const usual = quota(limit)

// decision checks a native limiter's reply, which has length elements.
func (q quota) decision(length int) load.Check {
	return func(r *load.Reply) load.Verdict {
		limited, capacity, remaining, retry, reset := r.Ints[0], r.Ints[1], r.Ints[2], r.Ints[3], r.Ints[4]
		return verdict(isArray(r, length, 5) && quota(capacity) == q && reset >= 0 && q.agree(limited, remaining, retry), limited == 0)
	}
}

func (q quota) scriptDecision(r *load.Reply) load.Verdict {
	limited, remaining, retry := r.Ints[0], r.Ints[1], r.Ints[2]
	return verdict(isArray(r, 3, 3) && q.agree(limited, remaining, retry), limited == 0)
}

// agree reports whether the parts of a decision on a cost of 1 fit together.
func (q quota) agree(limited, remaining, retry int64) bool {
	if limited == 0 {
		return 0 <= remaining && quota(remaining) < q && retry == -1
	}
	return limited == 1 && remaining == 0 && retry >= 0
}

func (q quota) boundedIncrement(r *load.Reply) load.Verdict {
	count, added := quota(r.Ints[0]), r.Ints[1]
	consistent := added == 1 && 0 < count && count <= q || added == 0 && count == q
	return verdict(isArray(r, 2, 2) && consistent, added == 1)
}

// orOOM counts an out-of-memory error as a denial.
func orOOM(check load.Check) load.Check {
	return func(r *load.Reply) load.Verdict {
		if r.Type == '-' && bytes.HasPrefix(r.Error, []byte("OOM")) {
			return load.Denied
		}
		return check(r)
	}
}
