package migration

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	goredis "github.com/redis/go-redis/v9"
	ulule "github.com/ulule/limiter/v3"
	ululestore "github.com/ulule/limiter/v3/drivers/store/redis"
)

func TestHalfSpentLimitKeepsItsOtherHalf(t *testing.T) {
	t.Parallel()
	const limit = 100
	for name, allow := range map[string]func(*testing.T, *goredis.Client) (bool, error){
		"redis_rate": func(t *testing.T, client *goredis.Client) (bool, error) {
			result, err := redis_rate.NewLimiter(client).Allow(t.Context(), "user", redis_rate.Limit{Rate: limit, Burst: limit, Period: 24 * time.Hour})
			return err == nil && result.Allowed == 1, err
		},
		"ulule": func(t *testing.T, client *goredis.Client) (bool, error) {
			store, err := ululestore.NewStore(client)
			if err != nil {
				return false, err
			}
			result, err := ulule.New(store, ulule.Rate{Limit: limit, Period: time.Hour}).Get(t.Context(), "user")
			return !result.Reached, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			from, to := redis(t), sluice(t)
			spend := func(on server, calls int) (allowed int) {
				client := goredis.NewClient(&goredis.Options{Addr: on.Addr, DB: 1})
				defer func() { _ = client.Close() }()
				for range calls {
					if ok, err := allow(t, client); err != nil {
						t.Fatal(err)
					} else if ok {
						allowed++
					}
				}
				return allowed
			}
			before := spend(from, limit/2)
			mustCopy(t, from.Addr, to.Addr, "copied 1 keys")
			if after := spend(to, limit); before != limit/2 || after != limit/2 {
				t.Errorf("allowed %d on Redis and %d on Sluice, want %d on each", before, after, limit/2)
			}
		})
	}
}

func fillWithEveryType(s server) {
	commands := [][]string{
		{"SET", "", ""}, {"SET", "\x00\xff\r\n", "\r\n\x00\xfe"}, {"SET", "a}{b", strings.Repeat("v", 3<<20)},
		{"ZADD", "edges", "-inf", "low", "inf", "high", "0.1", "", "1e-300", "tiny", "9007199254740993", "big"},
		{"RPUSH", "heavy", strings.Repeat("a", 1<<20), strings.Repeat("b", 1<<20), "c"},
	}
	for i := range 1500 {
		commands = append(commands, []string{"SET", "count:" + strconv.Itoa(i), strconv.Itoa(i), "EX", strconv.Itoa(1000 + 10*i)})
	}
	for _, add := range []string{"HSET", "SADD", "ZADD", "RPUSH"} {
		for _, n := range []int{1, 100, 1000, 3000, 3001} {
			key := fmt.Sprint(add, "}", n)
			commands = append(commands, elements(add, key, n), elements(add, key+":ttl", n), []string{"EXPIRE", key + ":ttl", "3600"})
		}
	}
	s.Pipeline(commands...)
}

func TestRoundTrip(t *testing.T) {
	t.Parallel()
	first, middle, last := redis(t), sluice(t), redis(t)
	fillWithEveryType(first)
	for _, target := range []server{middle, last} { // to be replaced, not merged with
		target.Pipeline(
			[]string{"HSET", "HSET}100", "stale", "1"}, []string{"EXPIRE", "HSET}100", "999"},
			[]string{"RPUSH", "RPUSH}3000", "stale"}, []string{"EXPIRE", "RPUSH}3000", "999"},
			[]string{"SADD", "count:1", "stale"}, []string{"SET", "ZADD}1:ttl", "stale"}, []string{"SET", "", "stale", "EX", "999"},
		)
	}
	want := contents(first)
	summary := fmt.Sprintf("copied %d keys", len(want))
	mustCopy(t, first.Addr, "redis://"+middle.Addr, summary, "skipped 0")
	expectSame(t, contents(middle), want)
	mustCopy(t, middle.Addr, last.Addr, summary, "skipped 0")
	expectSame(t, contents(last), want)
	expectSame(t, contents(first), want)
}

func TestThroughACluster(t *testing.T) {
	t.Parallel()
	first, nodes, last := sluice(t), cluster(t), sluice(t)
	fillWithEveryType(first)
	want := contents(first)
	mustCopy(t, first.Addr, nodes[0].Addr)
	expectSame(t, contents(nodes...), want)
	mustCopy(t, nodes[1].Addr, last.Addr)
	expectSame(t, contents(last), want)

	runCopy(t, 1, []string{nodes[0].Addr, nodes[1].Addr}, "same server")
	first.Pipeline([]string{"SELECT", "1"}, []string{"SET", "k", "v"})
	runCopy(t, 1, []string{first.Addr, nodes[0].Addr}, "database 1", "cluster mode")
}

func TestDatabasesAndMatch(t *testing.T) {
	t.Parallel()
	from, to := redis(t), sluice(t)
	from.Pipeline([]string{"MSET", "rl:a", "0", "cache", "0"}, []string{"SELECT", "1"}, []string{"MSET", "rl:b", "1", "cache", "1"})
	runCopy(t, 1, []string{from.Addr, to.Addr + "/0"}, "databases [0 1]")
	runCopy(t, 0, []string{from.Addr, to.Addr, "--match", "rl:*"}, "copied 2 keys")
	runCopy(t, 0, []string{from.Addr + "/1", to.Addr + "/5", "--match", "c*"}, "copied 1 keys")
	for db, want := range map[string]string{"0": `*[$"rl:a"]`, "1": `*[$"rl:b"]`, "5": `*[$"cache"]`} {
		to.Expect("+OK", "SELECT", db)
		to.Expect(want, "KEYS", "*")
	}
}

func TestSkipsAreCounted(t *testing.T) {
	t.Parallel()
	r, s := redis(t), sluice(t)
	r.Pipeline(
		[]string{"XADD", "stream", "*", "f", "v"}, []string{"HSET", "plain", "f", "v"},
		[]string{"HSET", "fields", "f", "v", "g", "v"}, []string{"HEXPIRE", "fields", "999", "FIELDS", "1", "g"},
		[]string{"SETRANGE", "huge", "17000000", "v"},
	)
	mustCopy(t, r.Addr, s.Addr, "copied 1 keys", "1 skipped: streams", "1 skipped: hashes with a TTL on a field", "1 skipped: a value is over")
	s.Expect(`*[$"plain"]`, "KEYS", "*")
	for _, check := range []string{"SWC.CHECK", "TB.CHECK", "FW.CHECK", "SWL.CHECK"} {
		s.Pipeline([]string{check, check, "10", "18250d"})
	}
	mustCopy(t, s.Addr, r.Addr, "copied 1 keys", "4 skipped: native limiters")
}

func expectThrottleLeft(t *testing.T, s server, want string) {
	t.Helper()
	if reply := s.Do("CL.THROTTLE", "user", "9", "1", "3600", "0"); len(reply.Items) != 5 || reply.Items[2].Text != want {
		t.Errorf("got %s, want %s remaining", reply, want)
	}
}

// expectCell checks that a key is as redis-cell stores one.
func expectCell(t *testing.T, s server, arrival time.Time) {
	t.Helper()
	stored, _ := strconv.ParseInt(s.Do("GET", "user").Text, 10, 64)
	if off := time.Unix(0, stored).Sub(arrival); off.Abs() > 5*time.Second {
		t.Errorf("the arrival time is off by %s", off)
	}
}

func TestRedisCellKeysGoBothWays(t *testing.T) {
	t.Parallel()
	r, s := redis(t), sluice(t)
	arrival := time.Now().Add(4 * time.Hour) // four calls, at one an hour
	r.Expect("+OK", "SET", "user", fmt.Sprint(arrival.UnixNano()), "PXAT", fmt.Sprint(arrival.UnixMilli()))
	mustCopy(t, r.Addr, s.Addr)
	expectThrottleLeft(t, s, "6")

	s.Do("CL.THROTTLE", "user", "9", "1", "3600", "2")
	s.Expect("+gcra", "TYPE", "user")
	mustCopy(t, s.Addr, r.Addr, "copied 1 keys")
	expectCell(t, r, arrival.Add(2*time.Hour))

	again := sluice(t)
	mustCopy(t, r.Addr, again.Addr)
	expectThrottleLeft(t, again, "4")
}

func TestClocksMayDiffer(t *testing.T) {
	t.Parallel()
	from, to := sluice(t), redis(t)
	timeReply := regexp.MustCompile(`^\*2\r\n\$10\r\n(\d{10})\r\n`)
	anHourAhead := relay(t, to.Addr, nil, func(reply string) string {
		if match := timeReply.FindStringSubmatch(reply); match != nil {
			seconds, _ := strconv.Atoi(match[1])
			return strings.Replace(reply, match[1], strconv.Itoa(seconds+3600), 1)
		}
		return reply
	})
	arrival := time.Now().Add(time.Hour)
	from.Do("CL.THROTTLE", "user", "9", "1", "3600")
	mustCopy(t, from.Addr, anHourAhead, "clocks differ by 1h0m")
	expectCell(t, to, arrival.Add(time.Hour))
	if ttl, _ := strconv.Atoi(to.Do("TTL", "user").Text); ttl < 3500 || ttl > 3605 {
		t.Errorf("TTL %d, want an hour", ttl)
	}
}

func TestKeyChangesDuringTheCopy(t *testing.T) {
	t.Parallel()
	counter, long := []string{"SET", "k", "7", "EX", "999"}, elements("RPUSH", "k", 2500)
	for name, c := range map[string]struct {
		first  []string
		before string // the change is made before the nth request that holds this
		nth    int
		change [][]string
	}{
		"deleted before TYPE":    {counter, "TYPE", 1, [][]string{{"DEL", "k"}}},
		"deleted before GET":     {counter, "PTTL", 1, [][]string{{"DEL", "k"}}},
		"new type before STRLEN": {counter, "STRLEN", 1, [][]string{{"DEL", "k"}, {"SADD", "k", "m"}}},
		"new type before GET":    {counter, "PTTL", 1, [][]string{{"DEL", "k"}, {"SADD", "k", "m"}}},
		"TTL set late":           {[]string{"INCR", "k"}, "PTTL", 2, [][]string{{"EXPIRE", "k", "999"}}},
		"deleted between pages":  {long, "LRANGE", 2, [][]string{{"DEL", "k"}}},
		"new type between pages": {long, "LRANGE", 2, [][]string{counter}},
		"shifted between pages":  {long, "LRANGE", 2, [][]string{{"LPOP", "k"}}},
	} {
		t.Run(name, func(t *testing.T) {
			from, to := redis(t), sluice(t)
			from.Pipeline(c.first)
			var mu sync.Mutex
			seen := 0
			addr := relay(t, from.Addr, func(request string) string {
				mu.Lock()
				defer mu.Unlock()
				if strings.Contains(request, c.before) {
					if seen++; seen == c.nth {
						from.Pipeline(c.change...)
					}
				}
				return request
			}, nil)
			mustCopy(t, addr, to.Addr)
			mu.Lock()
			defer mu.Unlock()
			if seen < c.nth {
				t.Fatal("the copy ended before the change was made")
			}
			expectSame(t, contents(to), contents(from))
		})
	}
}

func TestLongKeyThatNeverRests(t *testing.T) {
	t.Parallel()
	from, to := redis(t), sluice(t)
	from.Pipeline(elements("RPUSH", "k", 2500))
	var mu sync.Mutex
	mustCopy(t, relay(t, from.Addr, func(request string) string {
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(request, "LRANGE") {
			from.Do("LPOP", "k")
		}
		return request
	}, nil), to.Addr)
	mu.Lock()
	defer mu.Unlock()
	expectSame(t, contents(to), contents(from))
}
