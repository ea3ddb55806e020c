package differential

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/wire"
)

// What clients send on connecting, and the mistakes next to it. Each line runs
// on new connections.
var handshakes = []string{
	"PING; ECHO hello; QUIT",
	"HELLO 4; HELLO 1; HELLO three; HELLO 3 SETNAME; HELLO 3 AUTH default; HELLO 3 BOGUS; GET missing",
	"AUTH secret; AUTH default secret; AUTH nobody secret; AUTH; AUTH a b c",
	"HELLO 3 AUTH nobody secret; GET missing",
	"CLIENT SETINFO LIB-NAME go-redis(,go1.26); CLIENT SETINFO lib-ver 9.24.1",
	"CLIENT SETINFO COLOUR red; CLIENT SETINFO LIB-NAME",
	"CLIENT GETNAME; CLIENT SETNAME gateway; CLIENT GETNAME; CLIENT SETNAME \x01; CLIENT SETNAME",
	"CLIENT MAINT_NOTIFICATIONS ON moving-endpoint-type internal-ip; CLIENT",
	"CLIENT TRACKING ON OPTIN; CLIENT TRACKING OFF",
	"CLIENT CAPA redirect",
	"SELECT 1; SELECT 16; SELECT one",
	"CLUSTER SLOTS; CLUSTER SHARDS; CLUSTER NODES; CLUSTER INFO; CLUSTER MYID; CLUSTER KEYSLOT k; CLUSTER",
	"READONLY; READWRITE; ASKING",
	"SENTINEL MASTERS; NOSUCH; nosuch with arguments",
	"CONFIG GET databases; CONFIG GET timeout; CONFIG GET no-such-setting; CONFIG GET; CONFIG",
	"COMMAND INFO nosuch; COMMAND DOCS nosuch; COMMAND GETKEYS MSET a 1 b 2; COMMAND GETKEYS EVAL s 2 a b c",
	"INFO nosuch",
	"SCRIPT; SCRIPT LOAD; SCRIPT EXISTS; SCRIPT FLUSH NOW; SCRIPT BOGUS; EVAL; EVAL s; EVAL_RO s",
}

func TestHandshakes(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p *pair) {
		for _, line := range handshakes {
			redis, subject := p.dial()
			for command := range strings.SplitSeq(line, "; ") {
				args := strings.Fields(command)
				subject.Expect(redis.Do(args...).String(), args...)
			}
		}
	})
}

// Some replies hold a server's own name, clock or numbers. Clients rely on
// their types.
func TestShapesOfServerReplies(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p *pair) {
		redis, subject := p.dial()
		for _, command := range []string{"CLIENT ID", "CLIENT INFO", "COMMAND COUNT", "INFO", "TIME"} {
			args := strings.Fields(command)
			if want, got := redis.Do(args...), subject.Do(args...); !slices.Equal(kinds(want), kinds(got)) {
				t.Errorf("%s: Redis %.200s, Sluice %.200s", command, want, got)
			}
		}
	})
}

func TestHello(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p *pair) {
		redis, subject := p.dial()
		for _, command := range []string{"HELLO", "HELLO 3 AUTH default any SETNAME gateway", "HELLO 2"} {
			args := strings.Fields(command)
			want, got := redis.Do(args...), subject.Do(args...)
			same := slices.Equal(kinds(want), kinds(got))
			for _, field := range []string{"proto", "mode", "role"} {
				same = same && want.Field(field).String() == got.Field(field).String()
			}
			for _, field := range []string{"server", "version", "id", "modules"} {
				same = same && want.Field(field).Kind == got.Field(field).Kind
			}
			if !same {
				t.Errorf("%s: Redis %s, Sluice %s", command, want, got)
			}
			subject.Expect(redis.Do("CLIENT", "GETNAME").String(), "CLIENT", "GETNAME")
		}
	})
}

func TestInfoFieldsThatClientsRead(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p *pair) {
		redis, subject := p.dial()
		for section, starts := range map[string][]string{
			"server":      {"redis_version:8.8.", "redis_mode:standalone\r"},
			"clients":     {"connected_clients:"},
			"persistence": {"loading:0\r"},
			"replication": {"role:master\r"},
			"cluster":     {"cluster_enabled:0\r"},
		} {
			for _, args := range [][]string{{"INFO"}, {"INFO", section}} {
				want, got := redis.Do(args...).Text, subject.Do(args...).Text
				for _, start := range starts {
					if inRedis, inSubject := strings.Contains(want, "\n"+start), strings.Contains(got, "\n"+start); !inRedis || !inSubject {
						t.Errorf("%s has a line %q: Redis %t, Sluice %t", args, start, inRedis, inSubject)
					}
				}
			}
		}
	})
}

// kinds lists the type of a reply and of each of its elements.
func kinds(r wire.Reply) []wire.Kind {
	list := []wire.Kind{r.Kind}
	for _, item := range r.Items {
		list = append(list, item.Kind)
	}
	return list
}
