package differential

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/wire"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random sequence")
	sequences = flag.Uint64("sequences", 1500, "how many random sequences to run, on consecutive seeds")
)

// The fields of an entry in the reply to COMMAND.
const (
	nameField = iota
	arityField
	_ // flags
	firstKeyField
	lastKeyField
	keyStepField
	categoriesField
)

func TestRandomCommands(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p *pair) {
		commands := slices.Sorted(maps.Keys(syntaxes))
		for i := range *sequences {
			seed := *firstSeed + i
			p.check(fmt.Sprintf("-seed %d -sequences 1", seed), newGenerator(seed).sequence(commands))
		}
	})
}

// Random sequences reach these too rarely to be relied on.
func TestRareSequences(t *testing.T) {
	inBothProtocols(t, func(_ *testing.T, p *pair) {
		for name, commands := range map[string][][]string{
			"a transaction's own write does not trip its WATCH when a script reaches further": {
				{"WATCH", "k"}, {"MULTI"}, {"SET", "k", "1"}, {"EVAL", relays[0], "0", "KEYS", "*"}, {"EXEC"},
			},
			"INCREX prints a float that needs more than 53 bits": {
				{"SET", "k", "1798893436333552500"}, {"INCREX", "k", "BYFLOAT", "2"},
			},
			"an error quotes an argument up to its first NUL": {{"EXPIRE", "k", "1", "a\x00b"}},
		} {
			steps := make([]step, len(commands))
			for i, args := range commands {
				steps[i].args = args
			}
			p.check(name, steps)
		}
	})
}

func TestEveryDataCommandHasASyntax(t *testing.T) {
	t.Parallel()
	redis, sluice := commandTable(t, harness.Redis(t).Addr), commandTable(t, harness.Sluice(t).Addr)
	holdsData := func(category string) bool {
		return slices.Contains([]string{"@read", "@write", "@keyspace", "@transaction", "@scripting"}, category)
	}
	for name := range sluice {
		entry, inRedis := redis[name]
		if _, generated := syntaxes[name]; inRedis && !generated && slices.ContainsFunc(entry[categoriesField].Texts(), holdsData) {
			t.Errorf("%s is never compared with Redis: add it to syntaxes", name)
		}
	}
}

func TestArityAndKeyPositions(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p *pair) {
		redis, subject := p.dial()
		for name := range commandTable(t, p.subject) {
			want, got := redis.Do("COMMAND", "INFO", name).Items[0].Items, subject.Do("COMMAND", "INFO", name).Items[0].Items
			if want == nil {
				continue // one of Sluice's own commands
			}
			for _, field := range []int{nameField, arityField, firstKeyField, lastKeyField, keyStepField} {
				if want[field].String() != got[field].String() {
					t.Errorf("COMMAND INFO %s, field %d: Redis %s, Sluice %s", name, field, want[field], got[field])
				}
			}
		}
	})
}

func commandTable(t *testing.T, addr string) map[string][]wire.Reply {
	table := map[string][]wire.Reply{}
	for _, entry := range harness.Dial(t, addr).Do("COMMAND").Items {
		table[strings.ToUpper(entry.Items[nameField].Text)] = entry.Items
	}
	if table["GET"] == nil {
		t.Fatalf("COMMAND lists %d commands, and GET is not among them", len(table))
	}
	return table
}

func (p *pair) dial() (redis, subject harness.Client) {
	redis, subject = harness.Dial(p.t, p.redis), harness.Dial(p.t, p.subject)
	redis.Do("HELLO", fmt.Sprint(p.protocol))
	subject.Do("HELLO", fmt.Sprint(p.protocol))
	return redis, subject
}
