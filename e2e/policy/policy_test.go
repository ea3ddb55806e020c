//go:build unix

package policy

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

// Logs count from each call, so no window's edge can fall inside a test.
const rules = `
x-exact: &exact {algorithm: sliding-window-log}
rules:
- {<<: *exact, name: user, match: {case: shared}, per: key, limit: 2/h}
- {<<: *exact, name: site, match: {case: shared}, per: site, limit: 10/h}
- {<<: *exact, name: site-first, match: {case: reversed}, per: site, limit: 10/h}
- {<<: *exact, name: user-last, match: {case: reversed}, per: key, limit: 2/h}
- {<<: *exact, name: one, match: {case: one}, per: key, limit: 1/h}
- {<<: *exact, name: raised, match: {case: raised}, limit: 10/d}
- {<<: *exact, name: lowered, match: {case: lowered}, limit: 9/d}
- {<<: *exact, name: trial, match: {case: trial}, limit: 3/h, mode: shadow}
- {<<: *exact, name: ban, match: {case: ban}, per: key, limit: 1/m, penalty: {after: 2, within: 1m, ban: 1h}}
- {name: changed, match: {case: changed}, algorithm: token-bucket, limit: 5/d}
- {name: quota, match: {case: quota}, limit: 0/month}
`

func TestRules(t *testing.T) {
	onOneAndThree(t, rules, func(t *testing.T, f *fleet) {
		for i := range 10 { // so that the two counters have every arrangement of owners
			for kind, site := range map[string]string{"shared": "site", "reversed": "site-first"} {
				f.expect(2, 5, fmt.Sprintf("RL.CHECK case=%s key=k%d site=s%[2]d", kind, i))
				f.explains(fmt.Sprintf("site=s%d RULE %s", i, site), "remaining", "8")
			}
			user, site := fmt.Sprintf("SWL.CHECK user%d 2 1h", i), fmt.Sprintf("SWL.CHECK site%d 10 1h", i)
			f.expect(2, 5, "RL.ALL "+[]string{user + " AND " + site, site + " AND " + user}[i%2])
			f.expect(8, 10, site)
			f.do(i, fmt.Sprintf("RL.RESET case=shared key=k%d site=s%[1]d", i))
			f.explains(fmt.Sprintf("site=s%d RULE site", i), "used", "0")
			f.expect(2, 5, fmt.Sprintf("RL.CHECK case=shared key=k%d site=s%[1]d", i))
		}
		f.expect(1, 30, "RL.CHECK case=one key=k")
		f.expect(0, 3, "RL.CHECK case=quota")
		f.expect(9, 9, "RL.CHECK case=trial")
		f.explains("case=trial", "used", "3")

		f.expect(1, 3, "RL.CHECK case=ban key=k")
		f.explains("case=ban key=k", "banned", "1")
		for i := range f.nodes {
			if wait, _ := strconv.Atoi(f.do(i, "RL.CHECK case=ban key=k").Items[3].Text); wait < 3500 || wait > 3600 {
				t.Errorf("a ban of an hour shows as %d s", wait)
			}
		}
		f.do(1, "RL.RESET case=ban key=k")
		f.expect(1, 2, "RL.CHECK case=ban key=k")

		f.expect(10, 50, "RL.CHECK case=raised")
		f.expect(8, 8, "RL.CHECK case=lowered")
		f.expect(3, 3, "RL.CHECK case=changed")
		f.reload(strings.NewReplacer("10/d", "20/d", "9/d", "3/d", "token-bucket", "sliding-window-log").Replace(rules))
		f.expect(10, 50, "RL.CHECK case=raised")
		f.expect(0, 3, "RL.CHECK case=lowered")
		f.explains("case=lowered", "remaining", "0")
		f.expect(2, 9, "RL.CHECK case=changed")

		f.save("")
		for _, c := range f.clients {
			harness.Await(t, "the failure to be counted", func() bool { return c.Info("policy_reload_failures") == "1" })
		}
		f.expect(1, 9, "RL.CHECK case=one key=later")
	})
}

func TestReloadingTenTimesASecondUnderLoad(t *testing.T) {
	version := func(n int) string {
		return fmt.Sprintf("rules:\n- {name: r, per: key, algorithm: %s, limit: 50/365d}\n- {name: v%d, per: shared, limit: 900/ms}\n",
			[]string{"token-bucket", "sliding-window-log"}[n%2], n)
	}
	onOneAndThree(t, version(0), func(t *testing.T, f *fleet) {
		var saving sync.WaitGroup
		done := make(chan struct{})
		saving.Go(func() {
			for n := 1; ; n++ {
				select {
				case <-done:
					return
				case <-time.After(100 * time.Millisecond):
					f.save(version(n))
				}
			}
		})
		defer saving.Wait()
		defer close(done)
		// Each key is spent over several reloads, and then called on after its limit.
		passed, round := map[int]int{}, 0
		harness.Await(t, "15 reloads on each node", func() bool {
			for key := round / 20; key >= 0 && key > round/20-5; key-- {
				if f.do(round, fmt.Sprintf("RL.CHECK shared=s key=%d", key)).Items[0].Text == "0" {
					passed[key]++
				}
			}
			round++
			return round >= 200 && harness.Sum("policy_reloads", f.clients...) >= 15*len(f.nodes)
		})
		for key := range round/20 - 4 {
			if passed[key] != 50 {
				t.Errorf("key %d passed %d of 100 calls, want 50", key, passed[key])
			}
		}
		if failures := harness.Sum("policy_reload_failures", f.clients...); failures > 0 {
			t.Errorf("%d reloads failed", failures)
		}
	})
}

func TestSIGHUPAndTheLastGoodRules(t *testing.T) {
	t.Parallel()
	f := start(t, 1, "rules: [{name: r, limit: 1/h}]\n")
	node := f.nodes[0]
	// The file never stands still, and is never renamed, so only the signal can load it.
	harness.Await(t, "SIGHUP to load the file", func() bool {
		f.write(fmt.Sprintf("rules: [{name: r, algorithm: token-bucket, limit: 3/d}] # %d\n", time.Now().UnixNano()))
		node.Signal(syscall.SIGHUP)
		time.Sleep(20 * time.Millisecond)
		return f.clients[0].Info("policy_reloads") != "0"
	})
	f.expect(2, 2, "RL.CHECK")
	f.save("rules: [{name: r")
	node.Stop()
	node.Start()
	f.clients = harness.Clients(node)
	f.expect(1, 5, "RL.CHECK")
	if f.clients[0].Info("policy_error") == "" {
		t.Error("INFO does not say that the file is broken")
	}
}

func TestOverridesReachEveryNodeAndStayRemoved(t *testing.T) {
	t.Parallel()
	f := start(t, 3, rules)
	f.do(0, "RL.OVERRIDE SET one key=raised 4/h TTL 1h")
	f.explains("case=one key=raised", "limit", "4/h")
	f.do(2, "RL.OVERRIDE SET one key=removed 5/h")
	f.do(1, "FLUSHALL")
	f.expect(4, 9, "RL.CHECK case=one key=raised")

	f.nodes[2].Stop()
	f.do(1, "RL.OVERRIDE REMOVE one key=removed")
	if out, status := harness.Run(t, harness.Command(t, harness.Binary(t), "override", "set", "one", "key=missed", "6/h", "--server", f.nodes[0].Addr)); status != 0 {
		t.Fatal(out)
	}
	f.nodes[2].Start()
	harness.Settle(t, f.nodes...)
	f.clients = harness.Clients(f.nodes...)
	harness.Await(t, "the node to catch up", func() bool { return strings.Contains(f.do(2, "RL.OVERRIDE LIST").String(), "missed") })
	for key, limit := range map[string]string{"raised": "4/h", "removed": "1/h", "missed": "6/h"} {
		f.explains("case=one key="+key, "limit", limit)
	}
}

func TestAFrozenOwnerClosesClosedRulesAndSharesOpenOnes(t *testing.T) {
	t.Parallel()
	f := start(t, 3, `rules:
- {name: open, match: {door: open}, per: key, algorithm: token-bucket, limit: 9/d}
- {name: closed, match: {door: closed}, per: key, algorithm: token-bucket, limit: 9/d, on_failure: closed}
`)
	asked, frozen := f.nodes[0], f.nodes[2]
	if response, body := get(t, asked, "/readyz"); response.StatusCode != http.StatusOK { //nolint:bodyclose // read closes it
		t.Fatalf("/readyz: %s %s", response.Status, body)
	}
	key := f.keyOwnedBy(frozen)
	frozen.Signal(syscall.SIGSTOP)
	defer frozen.Signal(syscall.SIGCONT)

	// All at once, since the others soon take the frozen node's keys.
	statuses := make([]int, 10)
	var calls sync.WaitGroup
	for i := range statuses {
		calls.Go(func() {
			door := []string{"closed", "open"}[min(i, 1)]
			if response, err := http.Get("http://" + httpAddr(asked) + "/v1/check?door=" + door + "&key=" + key); err == nil {
				statuses[i], _ = response.StatusCode, response.Body.Close()
			}
		})
	}
	got := f.clients[1].Pipeline([]string{"RL.CHECK", "door=open", "key=" + key})[0]
	calls.Wait()
	if text := fmt.Sprint(statuses); statuses[0] != 503 || strings.Count(text, "200") != 3 || strings.Count(text, "429") != 6 {
		t.Errorf("got %s, want a 503 and then a third of the limit of 9", text)
	}
	if !strings.HasPrefix(got.String(), "*[:0 :3 :2 ") {
		t.Errorf("RL.CHECK gave %s, want its share of 3", got)
	}
}
