// Package hotkeys checks the counts of a split key on real nodes. Its rates and
// the load on the owner are measured by "go run ./bench hotkeys".
package hotkeys

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const rules = `
rules:
  - {name: site, match: {app: shop}, limit: 20000/365d, algorithm: fixed-window}
  - {name: user, match: {app: shop}, per: [user], limit: 5/365d, algorithm: fixed-window}
  - {name: login, match: {app: login}, limit: 5/365d, algorithm: fixed-window, penalty: {after: 8000, within: 1m, ban: 1h}}
`

func withRules(t *testing.T) []string {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"--policy", path}
}

// offer sends so many calls in pipelines, to each client in turn, and returns how many passed.
func offer(clients []harness.Client, calls int, line func(i int) string) (admitted int) {
	const pipeline = 100
	for sent := 0; sent < calls; sent += pipeline {
		commands := make([][]string, pipeline)
		for i := range commands {
			commands[i] = strings.Fields(line(sent + i))
		}
		for _, reply := range clients[sent/pipeline%len(clients)].Pipeline(commands...) {
			if reply.Items[0].Text == "0" {
				admitted++
			}
		}
	}
	return admitted
}

// ownerOf returns the index of the node that answers for a key without forwarding.
func ownerOf(key string, clients []harness.Client) int {
	return slices.IndexFunc(clients, func(c harness.Client) bool {
		before := c.Info("commands_forwarded")
		c.Do("EXISTS", key)
		return c.Info("commands_forwarded") == before
	})
}

func always(line string) func(int) string { return func(int) string { return line } }

// exhaust offers calls until a total has passed, which slices left on other
// nodes may delay, and then checks that no more do.
func exhaust(t *testing.T, clients []harness.Client, want int, line func(i int) string) {
	t.Helper()
	admitted, sent := 0, 0
	more := func() bool {
		admitted += offer(clients, 3000, func(i int) string { return line(sent + i) })
		sent += 3000
		return admitted >= want
	}
	harness.Await(t, "the limit to be admitted", more)
	if more(); admitted != want {
		t.Errorf("%s: admitted %d, want %d", line(0), admitted, want)
	}
}

func TestASplitKeyAdmitsExactlyItsLimit(t *testing.T) {
	clients := harness.Clients(harness.Cluster(t, 3)...)
	for _, line := range []string{
		"FW.CHECK a 20000 365d", "SWC.CHECK b 20000 365d", "TB.CHECK c 20000 365d", "CL.THROTTLE d 19999 20000 31536000",
		"FW.CHECK e 60000 365d 3", "RL.ALL FW.CHECK f 20000 365d AND TB.CHECK g 90000 365d",
	} {
		before := harness.Sum("local_admissions", clients...)
		exhaust(t, clients, 20_000, always(line))
		if local := harness.Sum("local_admissions", clients...) - before; local < 5000 {
			t.Errorf("%s: only %d calls were admitted from leases", line, local)
		}
	}
	if listed := clients[0].Do("RL.HOTKEYS").Field("denied").String(); !strings.Contains(listed, `"f"`) {
		t.Errorf("the most denied keys are %s", listed)
	}
	harness.Await(t, "the keys to merge back", func() bool { return harness.Sum("hot_keys", clients...) == 0 })
	if left := clients[0].Do("TB.CHECK", "g", "90000", "365d", "0").String(); !strings.HasPrefix(left, "*[:0 :90000 :70000 ") {
		t.Errorf("the limit that never denied is left at %s", left)
	}
}

func TestABlockedUserDoesNotDrainALeasedSiteLimit(t *testing.T) {
	clients := harness.Clients(harness.Cluster(t, 3, withRules(t)...)...)
	// Four hundred users are too many for any to be hot, so their denials come from their owners.
	blocked := func(i int) string { return "RL.CHECK app=shop user=blocked" + strconv.Itoa(i%400) }
	if admitted := offer(clients, 30_000, blocked); admitted != 2000 {
		t.Errorf("admitted %d calls of 400 users", admitted)
	}
	exhaust(t, clients, 18_000, func(i int) string { return "RL.CHECK app=shop user=" + strconv.Itoa(i) })
	if local := harness.Sum("local_admissions", clients...); local < 10_000 {
		t.Errorf("only %d calls were admitted from leases", local)
	}
}

func TestCachedDenialsCountAndYieldToAReset(t *testing.T) {
	clients := harness.Clients(harness.Cluster(t, 3, withRules(t)...)...)
	owner := ownerOf("rl:{login}", clients)
	holder, login := clients[(owner+1)%3:][:1], always("RL.CHECK app=login")
	direct := always("FW.CHECK {login}direct 5 365d") // its tag gives it the same owner
	exhaust(t, holder, 5, direct)
	clients[owner].Expect(":1", "DEL", "{login}direct")
	exhaust(t, holder, 5, direct)

	before := harness.Sum("commands_from_peers", clients[owner])
	offer(holder, 10_000, login)
	harness.Await(t, "the ban", func() bool { return banned(clients[owner]) })
	if reached := harness.Sum("commands_from_peers", clients[owner]) - before; reached >= 8000 {
		t.Errorf("%d calls reached the owner, so the ban does not show that cached denials count", reached)
	}
}

func banned(c harness.Client) bool { return c.Do("EXISTS", "rl:{login}:ban").Text == "1" }

func TestNothingIsLeasedWithPersistAlways(t *testing.T) {
	clients := harness.Clients(harness.Cluster(t, 3, "--persist", "always")...)
	exhaust(t, clients, 9000, always("FW.CHECK k 9000 365d"))
	if granted, asked := harness.Sum("leases_granted", clients...), harness.Sum("lease_requests", clients...); granted > 0 || asked == 0 {
		t.Errorf("%d of %d requests for a lease were granted", granted, asked)
	}
}

func TestAHandOffNeverOverAdmits(t *testing.T) {
	nodes := harness.Cluster(t, 3)
	clients, line := harness.Clients(nodes...), always("FW.CHECK k 200000 365d")
	owner := ownerOf("k", clients)
	others := slices.Delete(clients, owner, owner+1)
	admitted := offer(others, 50_000, line)
	nodes[owner].Terminate()
	admitted += offer(others, 50_000, line)
	nodes[owner].Wait()
	// The slices that were out cannot be returned.
	if admitted += offer(others, 150_000, line); admitted > 200_000 || admitted < 180_000 {
		t.Errorf("admitted %d", admitted)
	}
}
