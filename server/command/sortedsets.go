package command

import (
	"math"

	"github.com/sluice/sluice/internal/collection"
	"github.com/sluice/sluice/internal/num"
)

var sortedSetCommands = group("sorted-set", []Spec{
	{Name: "zadd", Arity: -4, Flags: Write, Keys: FirstKey, Syntax: "key [NX|XX] [GT|LT] [CH] [INCR] <score member>...", Run: zadd,
		Summary: "Adds members to a sorted set, or changes their scores."},
	{Name: "zincrby", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key increment member", Run: zincrBy,
		Summary: "Adds to a member's score."},
	{Name: "zrem", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key member...", Run: sortedSets.removeEach((*collection.SortedSet).Remove),
		Summary: "Removes members from a sorted set."},
	{Name: "zpopmin", Arity: -2, Flags: Write, Keys: FirstKey, Syntax: "key [count]", Run: front.zpop,
		Summary: "Takes the members with the lowest scores."},
	{Name: "zpopmax", Arity: -2, Flags: Write, Keys: FirstKey, Syntax: "key [count]", Run: back.zpop,
		Summary: "Takes the members with the highest scores."},
	{Name: "zcard", Arity: 2, Keys: FirstKey, Syntax: "key", Run: sortedSets.length,
		Summary: "Counts the members of a sorted set."},
	{Name: "zscore", Arity: 3, Keys: FirstKey, Syntax: "key member", Run: sortedSets.reader(zscore),
		Summary: "Gives a member's score."},
	{Name: "zmscore", Arity: -3, Keys: FirstKey, Syntax: "key member...", Run: sortedSets.reader(zmscore),
		Summary: "Gives the scores of several members."},
	{Name: "zrank", Arity: -3, Keys: FirstKey, Syntax: "key member [WITHSCORE]", Run: front.zrank,
		Summary: "Gives a member's position, counting from the lowest score."},
	{Name: "zrevrank", Arity: -3, Keys: FirstKey, Syntax: "key member [WITHSCORE]", Run: back.zrank,
		Summary: "Gives a member's position, counting from the highest score."},
})

type zaddFlags struct{ nx, xx, gt, lt, ch, incr bool }

// parse reads the flags, and returns the scores and members that follow.
func (f *zaddFlags) parse(args [][]byte) (pairs [][]byte, err error) {
	for len(args) > 0 && f.take(args[0]) {
		args = args[1:]
	}
	switch {
	case len(args) == 0 || len(args)%2 != 0:
		return nil, ErrSyntax
	case f.nx && f.xx:
		return nil, Error("ERR XX and NX options at the same time are not compatible")
	case f.gt && f.lt || f.nx && (f.gt || f.lt):
		return nil, Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case f.incr && len(args) > 2:
		return nil, Error("ERR INCR option supports a single increment-element pair")
	}
	return args, nil
}

func (f *zaddFlags) take(arg []byte) bool {
	switch {
	case Is(arg, "NX"):
		f.nx = true
	case Is(arg, "XX"):
		f.xx = true
	case Is(arg, "GT"):
		f.gt = true
	case Is(arg, "LT"):
		f.lt = true
	case Is(arg, "CH"):
		f.ch = true
	case Is(arg, "INCR"):
		f.incr = true
	default:
		return false
	}
	return true
}

// resolve returns the score that member is to have, if the flags allow one.
func (f *zaddFlags) resolve(at *collection.Place, score float64) (_ float64, allowed bool) {
	old, found := at.Score()
	if !found {
		return score, !f.xx
	}
	if f.incr {
		score += old
	}
	refused := f.nx || f.gt && score <= old || f.lt && score >= old
	return score, !refused
}

func zadd(c *Call) error    { return addScores(c, zaddFlags{}) }
func zincrBy(c *Call) error { return addScores(c, zaddFlags{incr: true}) }

func addScores(c *Call, flags zaddFlags) error {
	pairs, err := flags.parse(c.Args[2:])
	if err != nil {
		return err
	}
	scores := make([]float64, 0, 8)
	for i := 0; i < len(pairs); i += 2 {
		score, ok := num.ParseDouble(pairs[i])
		if !ok {
			return errNotFloat
		}
		scores = append(scores, score)
	}
	e := c.Open(0)
	z, err := sortedSets.openToAdd(e)
	if err != nil {
		return err
	}

	before, changed := z.Len(), 0
	score, allowed := 0.0, false
	for i, given := range scores {
		at := z.Find(pairs[2*i+1])
		switch score, allowed = flags.resolve(&at, given); {
		case !allowed:
		case math.IsNaN(score): // only from INCR, so nothing has changed yet
			return Error("ERR resulting score is not a number (NaN)")
		case z.Set(c.Tx.Journal(), at, score):
			changed++
		}
	}
	if changed > 0 {
		sortedSets.save(e, z)
	}
	switch {
	case flags.incr:
		c.replyScore(score, allowed)
		return nil
	case flags.ch:
		return c.replyInt(changed)
	}
	return c.replyInt(z.Len() - before)
}

func (c *Call) replyScore(score float64, found bool) {
	if found {
		c.Reply.Double(score)
	} else {
		c.Reply.Null()
	}
}

func zscore(c *Call, z *collection.SortedSet) {
	c.replyScore(z.Score(c.Args[2]))
}

func zmscore(c *Call, z *collection.SortedSet) {
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		c.replyScore(z.Score(member))
	}
}

func (s side) zrank(c *Call) error {
	withScore := len(c.Args) == 4
	switch {
	case len(c.Args) > 4:
		return ErrArity(c.name())
	case withScore && !Is(c.Args[3], "WITHSCORE"):
		return ErrSyntax
	}
	z, err := sortedSets.open(c.Open(0))
	if err != nil {
		return err
	}
	rank, score, found := z.Rank(c.Args[2])
	if s == back {
		rank = z.Len() - 1 - rank
	}
	switch {
	case !found && withScore:
		c.Reply.NullArray()
	case !found:
		c.Reply.Null()
	case withScore:
		c.Reply.Array(2)
		c.Reply.Int(int64(rank))
		c.Reply.Double(score)
	default:
		c.Reply.Int(int64(rank))
	}
	return nil
}

func (s side) zpop(c *Call) error {
	if len(c.Args) > 3 {
		return ErrSyntax
	}
	count, counted, err := parsePopCount(c)
	if err != nil {
		return err
	}
	e := c.Open(0)
	z, err := sortedSets.open(e)
	if err != nil {
		return err
	}
	from, to := s.take(z.Len(), count)
	c.replyScored(z, from, to, s, counted && c.Reply.RESP3())
	if from < to {
		z.RemoveRange(c.Tx.Journal(), from, to)
		sortedSets.save(e, z)
	}
	return nil
}

// replyScored answers with members and their scores, in pairs or in one flat array.
func (c *Call) replyScored(z *collection.SortedSet, from, to int, first side, inPairs bool) {
	if inPairs {
		c.Reply.Array(to - from)
	} else {
		c.Reply.Array(2 * (to - from))
	}
	for member, score := range z.Range(from, to, first == back) {
		if inPairs {
			c.Reply.Array(2)
		}
		c.Reply.Bulk(member)
		c.Reply.Double(score)
	}
}
