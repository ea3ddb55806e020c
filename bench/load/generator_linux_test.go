package load

import (
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/redcon"
)

// dialCounter connects to a server that answers each command with how often
// it has seen the first argument.
func dialCounter(t *testing.T) *Generator {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	var mu sync.Mutex
	seen := map[string]int{}
	count := func(conn redcon.Conn, command redcon.Command) {
		mu.Lock()
		defer mu.Unlock()
		seen[string(command.Args[1])]++
		conn.WriteInt(seen[string(command.Args[1])])
	}
	go func() { _ = redcon.Serve(listener, count, nil, nil) }()
	g, err := Dial(listener.Addr().(*net.TCPAddr).AddrPort(), 3)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

func firstTime(r *Reply) Verdict {
	if r.Ints[0] == 1 {
		return Allowed
	}
	return Denied
}

func TestFillVisitsEachKeyOnce(t *testing.T) {
	g := dialCounter(t)
	call := Call{{[]string{"INCR", "key:" + Key}, firstTime}, {[]string{"INCR", "serial:" + Serial}, firstTime}}
	for _, c := range []struct{ from, to, denied int }{{0, 1000, 0}, {900, 1101, 100}} {
		got, err := g.Fill(t.Context(), call, 64, c.from, c.to)
		if err != nil || got.Calls != c.to-c.from || got.Denied != c.denied {
			t.Errorf("%+v: %+v, %v", c, got, err)
		}
	}
}

func TestPipelineLargerThanTheSocketBuffer(t *testing.T) {
	call := Call{{[]string{"SET", Key, strings.Repeat("x", 128<<10)}, firstTime}}
	if got, err := dialCounter(t).Fill(t.Context(), call, 64, 0, 70); err != nil || got.Calls != 70 || got.Denied != 0 {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestOfferSendsAndTimesTheWholeSchedule(t *testing.T) {
	call := Call{{[]string{"INCR", Key}, firstTime}}
	var latencies []time.Duration
	record := func(d time.Duration) { latencies = append(latencies, d) }
	got, err := dialCounter(t).Offer(t.Context(), call, 10_000, 1, 10*time.Millisecond, record)
	if err != nil || got.Calls != 100 || got.Denied != 99 || len(latencies) != 100 {
		t.Fatalf("%+v, %v", got, err)
	}
	if low, high := slices.Min(latencies), slices.Max(latencies); low <= 0 || high > got.Elapsed {
		t.Errorf("latencies from %v to %v in a run of %v", low, high, got.Elapsed)
	}
}

func TestInvalidReplyFailsTheRun(t *testing.T) {
	call := Call{{[]string{"INCR", Key}, func(*Reply) Verdict { return Invalid }}}
	if _, err := dialCounter(t).Saturate(t.Context(), call, 4, 10, time.Hour); err == nil || !strings.Contains(err.Error(), "INCR") {
		t.Errorf("error %v, want one that names the command", err)
	}
}

func TestPatch(t *testing.T) {
	b := newBatch(Call{{Args: []string{"ZADD", "user:" + Key, Key, Serial, ShortKey}}}, 2, Encode)
	b.patch(0, 7, 0)
	b.patch(1, 123456789012, 10001)
	want := string(Encode("ZADD", "user:000000000007", "000000000007", "000000000000", "0000007")) +
		string(Encode("ZADD", "user:123456789012", "123456789012", "000000010001", "6789012"))
	if string(b.data) != want {
		t.Errorf("got %q, want %q", b.data, want)
	}
}
