package shard

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

// parted is one key of a shard that has been served in two places.
type parted struct {
	mine, theirs *fixture
	*Merger
}

const partedKey = "key"

func (f *fixture) image() []Piece {
	f.at(partedKey)
	return []Piece{{f.AppendImage(nil), f.clock.Mono}}
}

// play does one thing before the two part and one on each side, then merges them.
func (p parted) play(before, mine, theirs func(*fixture), rival Rival, withBase bool) *Entry {
	p.mine.at(partedKey).Delete()
	before(p.mine)
	base := p.mine.image()
	p.theirs.at(partedKey)
	if err := p.theirs.Load(base); err != nil {
		p.mine.t.Fatal(err)
	}
	mine(p.mine)
	theirs(p.theirs)
	if rival.Pieces = p.theirs.image(); withBase {
		rival.Base = base
	}
	if err := p.Merge(p.mine.Tx, &rival); err != nil {
		p.mine.t.Fatal(err)
	}
	return p.mine.at(partedKey)
}

func TestMergingLimiters(t *testing.T) {
	const reset = -1
	p := parted{newFixture(t, 0), newFixture(t, 0), new(Merger)}
	for _, c := range []struct {
		name              string
		before            int
		mine, theirs      []int
		withBase, related bool
		want              int64
	}{
		{"both used", 2, []int{3}, []int{1}, true, true, 6},
		{"capped", 2, []int{7}, []int{7}, true, true, 10},
		{"idle", 4, nil, nil, true, true, 4},
		{"only they used", 2, nil, []int{3}, true, true, 5},
		{"only we used", 2, []int{3}, nil, true, true, 5},
		{"new and equal on both sides", 0, []int{3}, []int{3}, true, true, 6},
		{"they reset", 4, nil, []int{reset}, true, true, 0},
		{"we reset", 4, []int{reset}, nil, true, true, 0},
		{"they reset and used", 4, nil, []int{reset, 1}, true, true, 1},
		{"we reset and they used", 4, []int{reset}, []int{2}, true, true, 2},
		{"they reset and we used", 4, []int{2}, []int{reset}, true, true, 6},
		{"strangers", 0, []int{3}, []int{3}, false, false, 6},
		{"only a stranger has it", 0, nil, []int{3}, false, false, 3},
		{"idle with no base", 4, nil, nil, false, true, 4},
		{"no base errs towards denial", 2, []int{1}, []int{2}, false, true, 7},
	} {
		for kind := algo.GCRA; kind <= algo.SlidingLog; kind++ {
			use := func(steps ...int) func(*fixture) {
				return func(f *fixture) {
					for _, step := range steps {
						if step == reset {
							f.at(partedKey).Delete()
						}
						for range step {
							f.check(partedKey, perMinute(kind, 10))
						}
					}
				}
			}
			var got int64
			if e := p.play(use(c.before), use(c.mine...), use(c.theirs...), Rival{Related: c.related}, c.withBase); e.Exists() {
				got = e.Usage()
			}
			if got != c.want {
				t.Errorf("%s, %v: usage is %d, want %d", c.name, kind, got, c.want)
			}
		}
	}
}

func TestMergingStrings(t *testing.T) {
	p := parted{newFixture(t, 0), newFixture(t, 0), new(Merger)}
	for _, c := range []struct {
		before, mine, theirs string // "" is no key
		withBase, newer      bool
		want                 string
	}{
		{"a", "a", "b", true, false, "b"},
		{"a", "b", "a", true, true, "b"},
		{"a", "b", "c", true, true, "c"},
		{"a", "b", "c", true, false, "b"},
		{"a", "a", "", true, false, ""},
		{"a", "", "a", true, true, ""},
		{"a", "b", "", true, false, "b"},
		{"", "", "b", false, false, "b"},
		{"", "b", "", false, true, "b"},
		{"", "b", "c", false, true, "c"},
		{"", "b", "c", false, false, "b"},
	} {
		for _, width := range []int{1, 2 * maxValue} {
			set := func(value string) func(*fixture) {
				return func(f *fixture) {
					if f.at(partedKey).Delete(); value != "" {
						f.at(partedKey).SetText(fmt.Appendf(nil, "%-*s", width, value), f.in(time.Hour))
					}
				}
			}
			got := ""
			if e := p.play(set(c.before), set(c.mine), set(c.theirs), Rival{Newer: c.newer}, c.withBase); e.Exists() {
				got = string(e.Text()[:1])
			}
			if got != c.want {
				t.Errorf("%+v, %d bytes: got %q", c, width, got)
			}
		}
	}
}

func TestMergingFromAClockThatIsAhead(t *testing.T) {
	mine, theirs := newFixture(t, 0), newFixture(t, 0)
	theirs.pass(time.Second + time.Millisecond/2)
	for _, f := range []*fixture{mine, theirs} {
		f.check(partedKey, perMinute(algo.TokenBucket, 10))
	}
	rival := &Rival{Pieces: []Piece{Arrived(theirs.image()[0].Block, mine.clock)}}
	if err := new(Merger).Merge(mine.Tx, rival); err != nil || mine.at(partedKey).Usage() != 2 {
		t.Errorf("usage is %d, want 2; error %v", mine.at(partedKey).Usage(), err)
	}
}
