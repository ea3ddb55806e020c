package observability

import (
	"regexp"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestStatusListsADeadNodeUntilItReturns(t *testing.T) {
	nodes := harness.Cluster(t, 3)
	asked, leaving, dying := nodes[0], nodes[1], nodes[2]
	awaitStatus := func(pattern string) {
		t.Helper()
		harness.Await(t, "a status like "+pattern, func() bool {
			output, code := harness.Run(t, harness.Command(t, harness.Binary(t), "status", asked.Addr))
			return code == 0 && regexp.MustCompile(pattern).MatchString(output)
		})
	}
	const twoHealthy = `HEALTH\n(.* ok\n){2}$`

	leaving.Stop()
	awaitStatus(twoHealthy)
	dying.Kill()
	awaitStatus(`HEALTH\n.* ok\n\nDied in the last hour: ` + dying.Addr + `\n$`)
	dying.Start()
	awaitStatus(twoHealthy)
}
