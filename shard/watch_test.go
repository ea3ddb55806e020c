package shard

import "testing"

func TestOnlyWritesThatStandDisturbAWatch(t *testing.T) {
	f := newFixture(t, 0)
	f.at("{k}set").SetInt(1, Never)
	watches := []*Watch{f.Watch(f.key("{k}set")), f.Watch(f.key("{k}absent"))}
	write := func(end func()) {
		f.Begin()
		f.at("{k}set").SetInt(2, Never)
		f.at("{k}set").Delete()
		f.at("{k}absent").SetInt(3, Never)
		end()
	}
	expect := func(story string, want bool) {
		for _, w := range watches {
			if f.Disturbed(w) != want {
				t.Errorf("after %s, %s is disturbed: %v", story, w.Key.Name, !want)
			}
		}
	}
	write(f.Rollback)
	expect("a rollback", false)
	write(f.Commit)
	expect("a commit", true)
	write(f.Rollback)
	expect("a commit and a rollback", true)
}
