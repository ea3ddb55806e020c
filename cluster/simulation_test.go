package cluster

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/shard"
)

var (
	seeds     = flag.Int("seeds", 2, "how many seeds each simulation runs with")
	firstSeed = flag.Int("first-seed", 1, "the first of those seeds")
	nodes     = flag.Int("nodes", 3, "how many nodes each simulation starts with, at least 3")
)

// simulate runs a story on a settled cluster under traffic, once for each seed.
// Every story must end in a cluster that is settled and quiet.
func simulate(t *testing.T, story func(*ledger)) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(6 * time.Hour) // away from the edge of a day's window
				ctx, cancel := context.WithCancel(context.Background())
				l := newLedger(&world{t: t, ctx: ctx, random: rand.New(rand.NewPCG(uint64(seed), 0)), calls: map[link.Kind]int{}})
				defer func() {
					cancel()
					l.stopTraffic()
					for _, p := range l.live() {
						p.kill()
					}
					l.running.Wait()
				}()
				l.running.Go(func() {
					for pause(ctx, gossipTick) {
						l.locked(l.gossip)
					}
				})
				l.begin()
				story(l)
				l.settle(0)
				l.expectQuiet()
			})
		})
	}
}

func (l *ledger) begin() {
	l.grow(*nodes)
	for _, a := range slices.Concat(l.idle, l.idle, l.doomed) {
		l.hit(a)
	}
	l.startTraffic()
	time.Sleep(l.between(diskInterval, 2*diskInterval))
}

func (l *ledger) grow(by int) {
	for range by {
		l.start(l.newMachine())
		time.Sleep(l.between(0, 600*ms/time.Duration(by)))
	}
	l.settle(5 * time.Second)
}

func (l *ledger) anyLive() *process {
	live := l.live()
	return live[l.intN(len(live))]
}

// stopTogether sends each process a SIGTERM within the spread.
func (l *ledger) stopTogether(spread time.Duration, processes ...*process) {
	var stopping sync.WaitGroup
	for _, p := range processes {
		delay := l.between(0, spread)
		stopping.Go(func() { time.Sleep(delay); p.stop() })
	}
	stopping.Wait()
}

func (l *ledger) expectExact() {
	l.t.Helper()
	l.settle(3 * time.Second)
	l.audit(1)
	l.expectNoFailureSince(time.Time{})
}

func TestGrowingAndShrinkingLosesNothing(t *testing.T) {
	simulate(t, func(l *ledger) {
		l.grow(2)
		l.deleteDoomed()
		l.stopTogether(100*ms, l.live()[1:3]...)
		l.anyLive().stop()
		l.expectExact()
	})
}

func TestRollingReplacementLosesNothing(t *testing.T) {
	simulate(t, func(l *ledger) {
		for _, old := range l.live()[:3] {
			if l.intN(2) == 0 {
				l.start(l.newMachine())
				time.Sleep(l.between(0, 500*ms))
				old.stop()
			} else {
				old.stop()
				l.start(old.machine)
			}
			time.Sleep(l.between(400*ms, time.Second))
		}
		l.expectExact()
	})
}

func TestCrashThenReturnWithOldFiles(t *testing.T) {
	simulate(t, func(l *ledger) {
		victim, crashed := l.anyLive(), time.Now()
		l.crash(victim, 100*ms)
		time.Sleep(3 * time.Second)
		l.settle(0)
		l.deleteDoomed()
		if l.intN(2) == 0 {
			l.grow(1)
		}
		l.start(victim.machine)
		l.settle(3 * time.Second)
		l.audit(1)
		// A call is retried for 400 ms, so one that began this late had until 3 s.
		l.expectNoFailureSince(crashed.Add(2600 * ms))
	})
}

func TestCrashDuringHandOffs(t *testing.T) {
	simulate(t, func(l *ledger) {
		l.deleteDoomed()
		time.Sleep(110 * ms)
		joiner := l.start(l.newMachine())
		for joiner.node.Status().Shards == 0 {
			time.Sleep(ms)
		}
		time.Sleep(l.between(0, 20*ms))
		victim, crashed := l.anyLive(), time.Now()
		l.crash(victim, 100*ms)
		time.Sleep(l.between(0, 4*time.Second))
		l.start(victim.machine)
		l.settle(4 * time.Second)
		l.audit(1)
		l.expectNoFailureSince(crashed.Add(2600 * ms))
	})
}

// Faults that overlap may cost counts, but the cluster must still come to rest.
func TestAnyMixOfFaultsSettles(t *testing.T) {
	simulate(t, func(l *ledger) {
		l.grow(2)
		l.locked(func() { l.faults = 0.1 })
		for range 8 {
			switch m := l.shuffled()[0]; {
			case !m.process.isUp():
				l.start(m)
			case l.intN(2) == 0 && len(l.live()) > 2:
				m.process.kill()
			default:
				l.locked(func() {
					m.side, l.cut = 1-m.side, func(from, to *machine) bool { return from.side != to.side }
				})
			}
			time.Sleep(l.between(0, 2500*ms))
		}
		l.locked(func() { l.faults, l.cut = 0, nil })
		l.stopTraffic()
		time.Sleep(5500 * ms)
		l.settle(time.Second)
	})
}

func TestRestartQuickerThanDetection(t *testing.T) {
	simulate(t, func(l *ledger) {
		l.deleteDoomed()
		time.Sleep(110 * ms) // on the standbys, and probably not on disk
		victim, crashed := l.anyLive(), time.Now()
		l.crash(victim, 100*ms)
		time.Sleep(l.between(0, 1500*ms))
		if l.intN(2) == 0 {
			victim.addr += "-moved"
		}
		l.start(victim.machine)
		l.settle(4 * time.Second)
		l.audit(1)
		l.expectNoFailureSince(crashed.Add(2600 * ms))
	})
}

// The first node of a cluster has no seeds, so without its files it serves every
// shard afresh before the others have missed it.
func TestSeedlessNodeRestartsWithNoFiles(t *testing.T) {
	simulate(t, func(l *ledger) {
		victim := l.anyLive()
		l.crash(victim, 100*ms)
		m := l.newMachine()
		if m.seedless = true; l.intN(2) == 0 {
			m.addr = victim.addr
		}
		l.start(m)
		l.settle(5 * time.Second)
		l.audit(3)
	})
}

func TestWholeClusterRestarts(t *testing.T) {
	stops := map[string]func(*ledger){
		"terminated": func(l *ledger) { l.stopTogether(l.between(ms, 150*ms), l.live()...) },
		"killed": func(l *ledger) {
			for _, p := range l.live() {
				l.crash(p, diskInterval)
			}
		},
	}
	for how, stop := range stops {
		for _, gap := range []time.Duration{time.Second, restoreWait + 2*time.Second} {
			t.Run(fmt.Sprint(how, "/", gap), func(t *testing.T) {
				simulate(t, func(l *ledger) {
					l.deleteDoomed()
					time.Sleep(diskInterval)
					stop(l)
					for i, m := range l.shuffled() {
						if l.start(m); i == 0 {
							time.Sleep(gap)
						}
						time.Sleep(l.between(0, 3*time.Second/time.Duration(*nodes)))
					}
					l.settle(5 * time.Second)
					l.audit(1 + int64(gap/restoreWait))
				})
			})
		}
	}
}

func TestPartitionHeals(t *testing.T) {
	cuts := map[string]func(from, to *machine) bool{
		"both ways": func(from, to *machine) bool { return from.side != to.side },
		"one way":   func(from, to *machine) bool { return from.side < to.side },
	}
	for name, cut := range cuts {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(l *ledger) {
				if l.intN(2) == 0 {
					l.grow(2)
				}
				for _, m := range l.shuffled()[:1+l.intN(len(l.machines)-1)] {
					m.side = 1
				}
				l.locked(func() { l.cut = cut })
				began := time.Now()
				time.Sleep(l.between(time.Second, 7*time.Second))
				if name == "both ways" {
					l.expectNoFailureSince(began.Add(2600 * ms))
				}
				l.locked(func() { l.cut = nil })
				time.Sleep(500 * ms)
				l.settle(4500 * ms)
				l.audit(2)
			})
		})
	}
}

func TestFrozenNodeWakes(t *testing.T) {
	simulate(t, func(l *ledger) {
		p := l.anyLive()
		l.locked(func() { p.frozen = true })
		time.Sleep(l.between(time.Second, 4*time.Second))
		l.locked(func() { p.frozen = false })
		time.Sleep(500 * ms)
		l.settle(4500 * ms)
		l.audit(2)
	})
}

func TestLostAndLateMessagesNeitherLoseNorDoubleCounts(t *testing.T) {
	simulate(t, func(l *ledger) {
		l.deleteDoomed()
		time.Sleep(110 * ms)
		l.locked(func() { l.faults = 0.05 + l.random.Float64()/4 })
		leaver := l.anyLive()
		l.start(l.newMachine())
		time.Sleep(3 * time.Second)
		var stopping sync.WaitGroup
		stopping.Go(leaver.stop)
		time.Sleep(5 * time.Second)
		l.locked(func() { l.faults = 0 })
		stopping.Wait()
		time.Sleep(5500 * ms) // until the last late message has come
		l.settle(time.Second)
		l.audit(3)
	})
}

// A lineage is bounded, and a side that starts a shard afresh has low epochs.
func TestPartitionOfAnOldCluster(t *testing.T) {
	simulate(t, func(l *ledger) {
		for _, p := range l.live() {
			p.node.mu.Lock()
			for s := range shard.Count {
				p.node.withShardLocked(s, func(h *holding) {
					for range maxLineage - 2 {
						if h.state == serving {
							p.node.serveLocked(s, nil)
						}
					}
				})
			}
			p.node.mu.Unlock()
		}
		l.grow(1)
		alone := l.anyLive().machine
		l.locked(func() { l.cut = func(from, to *machine) bool { return (from == alone) != (to == alone) } })
		time.Sleep(4 * time.Second)
		l.locked(func() { l.cut = nil })
		l.settle(5 * time.Second)
		l.audit(2)
	})
}

func TestOwnKeysHaveFirstCallOnMemory(t *testing.T) {
	simulate(t, func(l *ledger) {
		m := l.newMachine()
		m.maxMemory = 4 << 20
		p := l.start(m)
		l.settle(3 * time.Second)
		l.audit(1)

		name := p.fillMemory()
		time.Sleep(2*exchangeInterval + 300*ms)
		unbacked := 0
		for _, other := range l.live() {
			unbacked += other.node.Status().Unbacked
		}
		if s := p.node.Status(); s.Copies != 0 || s.CopyBytes != 0 || unbacked == 0 {
			l.t.Errorf("with no room: %+v, and %d shards are known to have no standby", s, unbacked)
		}

		p.at(name, func(_ *process, e *shard.Entry) { e.Delete() })
		l.settle(fullPause + time.Second)
		l.audit(1)
	})
}

func TestDrainingDoesNotWaitForAStandbyWithNoRoom(t *testing.T) {
	simulate(t, func(l *ledger) {
		leaver, m := l.anyLive(), l.newMachine()
		m.maxMemory = 4 << 20
		full := l.start(m)
		l.settle(3 * time.Second)
		name := full.fillMemory()

		began := time.Now()
		if leaver.stop(); time.Since(began) > copyPatience+2*time.Second {
			l.t.Errorf("draining took %v", time.Since(began))
		}

		full.at(name, func(_ *process, e *shard.Entry) { e.Delete() })
		l.settle(fullPause + 2*time.Second)
		l.audit(1)
	})
}

// fillMemory makes a key that leaves no room for copies, even of idle shards.
func (p *process) fillMemory() (name string) {
	fill := func(_ *process, e *shard.Entry) { e.SetText(make([]byte, p.maxMemory), shard.Never) }
	for i, served := 0, false; !served; i++ {
		name = fmt.Sprint("large", i)
		_, served = p.at(name, fill)
	}
	return name
}
