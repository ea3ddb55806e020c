package command

import (
	"bytes"
	"cmp"

	"github.com/sluice/sluice/internal/collection"
	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/shard"
)

const limitSyntax = " [LIMIT offset count]"

var rangeCommands = group("sorted-set", []Spec{
	{Name: "zrange", Arity: -4, Keys: FirstKey, Run: rangeQuery{choosable: true}.run,
		Syntax:  "key start stop [BYSCORE|BYLEX] [REV]" + limitSyntax + " [WITHSCORES]",
		Summary: "Gives a range of a sorted set."},
	{Name: "zrevrange", Arity: -4, Keys: FirstKey, Run: rangeQuery{first: back}.run,
		Syntax:  "key start stop [WITHSCORES]",
		Summary: "Gives members by rank, highest score first."},
	{Name: "zrangebyscore", Arity: -4, Keys: FirstKey, Run: rangeQuery{by: byScore}.run,
		Syntax:  "key min max [WITHSCORES]" + limitSyntax,
		Summary: "Gives the members between two scores."},
	{Name: "zrevrangebyscore", Arity: -4, Keys: FirstKey, Run: rangeQuery{by: byScore, first: back}.run,
		Syntax:  "key max min [WITHSCORES]" + limitSyntax,
		Summary: "Gives the members between two scores, highest first."},
	{Name: "zrangebylex", Arity: -4, Keys: FirstKey, Run: rangeQuery{by: byLex}.run,
		Syntax:  "key min max" + limitSyntax,
		Summary: "Gives the members between two strings."},
	{Name: "zrevrangebylex", Arity: -4, Keys: FirstKey, Run: rangeQuery{by: byLex, first: back}.run,
		Syntax:  "key max min" + limitSyntax,
		Summary: "Gives the members between two strings, last first."},
	{Name: "zcount", Arity: 4, Keys: FirstKey, Syntax: "key min max", Run: byScore.count,
		Summary: "Counts the members between two scores."},
	{Name: "zlexcount", Arity: 4, Keys: FirstKey, Syntax: "key min max", Run: byLex.count,
		Summary: "Counts the members between two strings."},
	{Name: "zremrangebyrank", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key start stop", Run: byRank.remove,
		Summary: "Removes the members between two ranks."},
	{Name: "zremrangebyscore", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key min max", Run: byScore.remove,
		Summary: "Removes the members between two scores."},
	{Name: "zremrangebylex", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key min max", Run: byLex.remove,
		Summary: "Removes the members between two strings."},
})

// rangeKind is what the two ends of a range are stated in.
type rangeKind uint8

const (
	byRank rangeKind = iota
	byScore
	byLex
)

// ranks returns the ranks [from, to) that lie between low and high.
func (by rangeKind) ranks(z *collection.SortedSet, low, high []byte) (from, to int, err error) {
	if by == byRank {
		r, err := parseIndexRange(low, high)
		from, to = r.within(z.Len())
		return from, to, err
	}
	edge := scoreEdge
	if by == byLex {
		edge = lexEdge
	}
	if from, err = edge(z, low, front); err == nil {
		to, err = edge(z, high, back)
	}
	return from, max(from, to), err
}

// scoreEdge returns the rank at which a range starts or ends.
func scoreEdge(z *collection.SortedSet, bound []byte, s side) (int, error) {
	bound, exclusive := bytes.CutPrefix(bound, []byte("("))
	score, ok := num.ParseBound(bound)
	if !ok {
		return 0, Error("ERR min or max is not a float")
	}
	return z.CountBelow(score, exclusive == (s == front)), nil
}

func lexEdge(z *collection.SortedSet, bound []byte, s side) (int, error) {
	switch {
	case string(bound) == "-":
		return 0, nil
	case string(bound) == "+":
		return z.Len(), nil
	case len(bound) > 0 && (bound[0] == '(' || bound[0] == '['):
		return z.CountBefore(bound[1:], (bound[0] == '(') == (s == front)), nil
	}
	return 0, Error("ERR min or max not valid string range item")
}

// find opens the sorted set and finds a range in it. A bad range is reported
// ahead of a key of the wrong type.
func (by rangeKind) find(e *shard.Entry, low, high []byte) (z *collection.SortedSet, from, to int, err error) {
	z, typeErr := sortedSets.open(e)
	from, to, err = by.ranks(z, low, high)
	return z, from, to, cmp.Or(err, typeErr)
}

func (by rangeKind) count(c *Call) error {
	_, from, to, err := by.find(c.Open(0), c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	return c.replyInt(to - from)
}

func (by rangeKind) remove(c *Call) error {
	e := c.Open(0)
	z, from, to, err := by.find(e, c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	if from < to {
		z.RemoveRange(c.Tx.Journal(), from, to)
		sortedSets.save(e, z)
	}
	return c.replyInt(to - from)
}

// rangeQuery is ZRANGE, or one of the older commands that fix its options.
type rangeQuery struct {
	by            rangeKind
	first         side
	choosable     bool // whether BYSCORE, BYLEX and REV may be given
	withScores    bool
	offset, count int64
}

func (q *rangeQuery) parse(args [][]byte) error {
	for q.count = -1; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case Is(arg, "WITHSCORES"):
			q.withScores = true
		case Is(arg, "LIMIT") && len(args) > 2:
			limit, err := parseIndexRange(args[1], args[2])
			if err != nil {
				return err
			}
			q.offset, q.count, args = limit.start, limit.stop, args[2:]
		case q.choosable && q.first == front && Is(arg, "REV"):
			q.first = back
		case q.choosable && q.by == byRank && Is(arg, "BYSCORE"):
			q.by = byScore
		case q.choosable && q.by == byRank && Is(arg, "BYLEX"):
			q.by = byLex
		default:
			return ErrSyntax
		}
	}
	switch {
	case q.by == byRank && q.count != -1:
		return Error("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.by == byLex && q.withScores:
		return Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	}
	return nil
}

// limit narrows [from, to) by the offset and count, from the side that comes first.
func (q *rangeQuery) limit(from, to int) (int, int) {
	length := int64(to - from)
	if q.offset < 0 || q.offset >= length {
		return from, from
	}
	skipped, kept := int(q.offset), int(length-q.offset)
	if q.count >= 0 {
		kept = int(min(q.count, int64(kept)))
	}
	if q.first == back {
		return to - skipped - kept, to - skipped
	}
	return from + skipped, from + skipped + kept
}

func (q rangeQuery) run(c *Call) error {
	if err := q.parse(c.Args[4:]); err != nil {
		return err
	}
	low, high := c.Args[2], c.Args[3]
	if q.first == back && q.by != byRank {
		low, high = high, low
	}
	z, from, to, err := q.by.find(c.Open(0), low, high)
	switch {
	case err != nil:
		return err
	case q.by != byRank:
		from, to = q.limit(from, to)
	case q.first == back:
		from, to = z.Len()-to, z.Len()-from
	}
	if q.withScores {
		c.replyScored(z, from, to, q.first, c.Reply.RESP3())
		return nil
	}
	c.Reply.Array(to - from)
	for member := range z.Range(from, to, q.first == back) {
		c.Reply.Bulk(member)
	}
	return nil
}
