package cluster

import (
	"regexp"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func status(t *testing.T, password string, args ...string) (output string, code int) {
	cmd := harness.Command(t, harness.Binary(t), append([]string{"status"}, args...)...)
	cmd.Env = append(cmd.Env, "SLUICE_PASSWORD="+password)
	return harness.Run(t, cmd)
}

func expectStatus(t *testing.T, node *harness.Server, wantCode int, pattern string) {
	t.Helper()
	if output, code := status(t, "", node.Addr); code != wantCode || !regexp.MustCompile(pattern).MatchString(output) {
		t.Errorf("want status %d and %s; got %d and\n%s", wantCode, pattern, code, output)
	}
}

func TestStatusOfOneNode(t *testing.T) {
	node := harness.Sluice(t)
	busy.charge(t, node.Client(), 1)
	expectStatus(t, node, 0, node.Addr+` +\S+ +1024 +100.0% +400 .* ok\n$`)
	node.Stop()
	expectStatus(t, node, 1, "connection refused")
}

func TestStatusOfACluster(t *testing.T) {
	nodes := harness.Cluster(t, 2)
	expectStatus(t, nodes[0], 0, `HEALTH\n(.* [45]\d\.\d% .* ok\n){2}$`)

	policy := writeFile(t, "policy.yaml", "rules: [{name: all, limit: 1/s}]")
	nodes = append(nodes, harness.Sluice(t, "--join", nodes[0].Addr, "--policy", policy))
	harness.Settle(t, nodes...)
	expectStatus(t, nodes[0], 1, `disagree on the policy: .*on `+nodes[2].Addr)
}
