package main

import (
	"errors"
	"strings"
	"testing"
)

// statusOf reports on two nodes, of which the second has extra INFO fields.
func statusOf(extra string) (string, error) {
	const healthy = "# Server\r\nsluice_version:v1\r\nused_memory:1048576\r\nmaxmemory:4194304\r\ncluster_enabled:1\r\n" +
		"cluster_phase:active\r\ncluster_ready:1\r\ncluster_members:2\r\nshards:512\r\npolicy_hash:aa\r\ndb0:keys=5,expires=5,avg_ttl=0\r\ndb3:keys=2,expires=1,avg_ttl=0\r\n"
	var out strings.Builder
	err := parseMembers(map[string]string{"a:1": healthy, "b:1": healthy + extra}).report(&out)
	return strings.Join(strings.Fields(out.String()), " "), err
}

func TestStatusOfAHealthyCluster(t *testing.T) {
	got, err := statusOf("region_eu:state=up,lag_ms=3\r\n")
	const want = "NODE VERSION SHARDS SHARE KEYS MEMORY HEALTH a:1 v1 512 50.0% 7 1MiB of 4MiB ok b:1 v1 512 50.0% 7 1MiB of 4MiB ok " +
		"NODE REGION LINK b:1 eu state=up,lag_ms=3"
	if got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestStatusNamesEachFault(t *testing.T) {
	for field, want := range map[string]string{
		"error:no answer":               "b:1 does not answer: no answer",
		"cluster_phase:draining":        "b:1 is draining",
		"cluster_ready:0":               "b:1 knows no owner",
		"cluster_members:3":             "b:1 counts 3 members, not 2",
		"cluster_members_unreachable:1": "b:1 cannot reach 1",
		"shards_without_standby:9":      "b:1 has 9 shards without a standby",
		"memory_full:1":                 "b:1 is out of memory",
		"persist_error:disk full":       "b:1 cannot save: disk full",
		"policy_error:line 3: no limit": "b:1 has a policy error: line 3: no limit",
		"policy_hash:bb":                "disagree on the policy: aa on a:1; bb on b:1",
		"policy_hash:":                  "disagree on the policy: aa on a:1; none on b:1",
	} {
		if got, err := statusOf(field); !strings.Contains(got, want) || !errors.Is(err, errUnhealthy) {
			t.Errorf("with %s: got %s, %v", field, got, err)
		}
	}
}

func TestStatusNotesTheDeadWithoutFailing(t *testing.T) {
	if got, err := statusOf("cluster_lost:c:1,d:1"); !strings.HasSuffix(got, "ok Died in the last hour: c:1, d:1") || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}
