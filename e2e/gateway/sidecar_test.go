package gateway

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/sluice/sluice/e2e/harness"
)

func TestExpressStaysUpAndLimitedWhileTheClusterIsDown(t *testing.T) {
	t.Parallel()
	nodes := harness.Cluster(t, 3, "--policy", policyFile(t))
	s, port := startSidecar(t, nodes[0].Addr), harness.ReservePort(t)
	listening(t, node(t, snippet(t, "js"), "REDIS_URL=redis://"+s.addr, "PORT="+strconv.Itoa(port)), loopback(port))
	direct := harness.Dial(t, s.addr)

	// hammer calls the app until it has been denied 20 times, and for a second at least.
	hammer := func(phase string) {
		const rate = 20
		counts, began := map[int]int{}, time.Now()
		for time.Since(began) < time.Second || counts[http.StatusTooManyRequests] < 20 && time.Since(began) < 20*time.Second {
			status, header, _ := request(t, http.MethodGet, "http://"+loopback(port))
			if counts[status]++; header.Get("X-RateLimit-Limit") != "20" || status == http.StatusTooManyRequests && header.Get("Retry-After") != "1" {
				t.Fatalf("%s: %d with %v", phase, status, header)
			}
		}
		most := rate + int(rate*time.Since(began).Seconds())
		if admitted := counts[http.StatusOK]; len(counts) != 2 || admitted < rate/2 || admitted > most {
			t.Errorf("%s: statuses %v, want from %d to %d of 200 and the rest 429", phase, counts, rate/2, most)
		}
	}
	hammer("up")
	for _, n := range nodes {
		n.Kill()
	}
	hammer("down")
	if direct.Info("allowed_fallback") == "0" {
		t.Error("the fallback admitted nothing")
	}
	if reply := direct.Do("RL.CHECK", "route=/login", "ip=192.0.2.1"); !strings.HasPrefix(reply.Text, "UNAVAILABLE ") {
		t.Errorf("a closed rule gives %s", reply)
	}
	for query, want := range map[string]int{"route=/login&ip=192.0.2.1": 503, "route=/api&user=a": 200, "route=/api": 400} {
		if status, _, body := request(t, http.MethodGet, s.http+"/v1/check?"+query); status != want {
			t.Errorf("%s: %d %s, want %d", query, status, body, want)
		}
	}

	for _, n := range nodes {
		n.Start()
	}
	harness.Await(t, "the closed rule to be checked again", func() bool {
		return len(direct.Do("RL.CHECK", "route=/login", "ip=192.0.2.1").Items) == 6
	})
}

func TestTheSidecarRepliesAsTheServerDoes(t *testing.T) {
	t.Parallel()
	policy := policyFile(t)
	server := harness.Sluice(t, "--policy", policy).Client()
	s := startSidecar(t, harness.Sluice(t, "--policy", policy).Addr, "--timeout", "10s")
	through := harness.Dial(t, s.addr)
	for _, line := range []string{
		"CL.THROTTLE a 15 30 600", "cl.throttle a 15 30 600 4", "CL.THROTTLE a 15 30 600 -2", "CL.THROTTLE a 15 30 600 99",
		"TB.CHECK b 1 1h 2 BURST 3", "TB.CHECK b 1 1h 2 BURST 3", "TB.CHECK b 1 1h 2 BURST 3 REFUND", "TB.CHECK z 0 1h",
		"SWL.CHECK c 2 1h", "SWC.CHECK d 5 1h 0 MS", "FW.CHECK e 5 month 0", "FW.CHECK a 5 1h",
		"RL.ALL TB.CHECK f 9 9h AND CL.THROTTLE g 0 1 600", "RL.ALL TB.CHECK f 9 9h AND CL.THROTTLE g 0 1 600", "RL.ALL SWL.CHECK h 1 1h",
		"RL.CHECK route=/api user=7 COST 2", "RL.CHECK route=/api user=7 COST 2", "RL.CHECK route=/api user=7 REFUND", "RL.CHECK route=/none",
		"RL.CHECK route=/api", "RL.CHECK a=1 a=2", "RL.CHECK COST x", "TB.CHECK", "TB.CHECK k x 1", "RL.ALL FW.CHECK k 1 1 AND FW.CHECK k 1 1",
		"PING", "ECHO x", "SELECT 0", "CLUSTER SLOTS",
	} {
		want, got := server.Do(strings.Fields(line)...), through.Do(strings.Fields(line)...)
		if len(want.Items) >= 5 && len(got.Items) >= 5 {
			for i := 3; i < 5; i++ { // the two servers' clocks are read at different times
				a, _ := strconv.Atoi(want.Items[i].Text)
				if b, _ := strconv.Atoi(got.Items[i].Text); a > 0 && b > 0 && max(a-b, b-a) < 10 {
					got.Items[i] = want.Items[i]
				}
			}
		}
		if got.String() != want.String() {
			t.Errorf("%s = %s, want %s", line, got, want)
		}
	}
	status, header, body := request(t, http.MethodGet, s.http+"/v1/check?route=/api&user=8")
	if status != http.StatusOK || header.Get("X-RateLimit-Remaining") != "2" || !strings.Contains(body, `"rule":"user"`) {
		t.Errorf("/v1/check: %d %v %s", status, header, body)
	}
}

func TestRedisClientsWorkThroughTheSidecar(t *testing.T) {
	t.Parallel()
	s := startSidecar(t, harness.Sluice(t, "--policy", policyFile(t)).Addr, "--timeout", "10s")
	url := "REDIS_URL=redis://" + s.addr

	python := harness.Command(t, harness.Tool(t, "python/bin/python"), "-c", snippet(t, "python"))
	python.Env = append(python.Env, url)
	if output, _ := harness.Run(t, python); output != "4 of 5 left under login\n" {
		t.Errorf("redis-py printed %q", output)
	}
	if output, _ := harness.Run(t, node(t, `
		import { createClient } from "redis";
		const sluice = await createClient({ url: process.env.REDIS_URL }).connect();
		console.log(String(await sluice.sendCommand(["TB.CHECK", "node", "5", "5h"])));
		await sluice.close();`, url)); output != "0,5,4,-1,3600\n" {
		t.Errorf("node-redis printed %q", output)
	}

	r, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{s.addr}})
	must(t, err)
	defer r.Close()
	if reply, err := r.Do(t.Context(), r.B().Arbitrary("TB.CHECK", "rueidis", "5", "5h").Build()).AsIntSlice(); fmt.Sprint(reply) != "[0 5 4 -1 3600]" {
		t.Errorf("rueidis got %v, %v", reply, err)
	}

	// In a pipeline, each key's calls keep their order.
	g := redis.NewClient(&redis.Options{Addr: s.addr})
	defer func() { _ = g.Close() }()
	const keys, each = 40, 20
	pipeline := g.Pipeline()
	for i := range keys * each {
		pipeline.Do(t.Context(), "SWL.CHECK", i%keys, each, "1h")
	}
	replies, err := pipeline.Exec(t.Context())
	must(t, err)
	for i, reply := range replies {
		if fields, _ := reply.(*redis.Cmd).Int64Slice(); len(fields) != 5 || fields[2] != int64(each-1-i/keys) {
			t.Fatalf("go-redis, reply %d: %v", i, reply)
		}
	}
}

func TestTheSidecarRefusesBadSettings(t *testing.T) {
	t.Parallel()
	upstream := "redis://:wrong@" + harness.Sluice(t, "--password", "right").Addr
	port := strconv.Itoa(harness.ReservePort(t))
	for want, flags := range map[string][]string{
		"takes --upstream":    {},
		"must be on loopback": {"--upstream", upstream, "--bind", "0.0.0.0"},
		"open or closed":      {"--upstream", upstream, "--on-failure", "ajar"},
		"own address":         {"--upstream", "redis://localhost:" + port},
		"WRONGPASS":           {"--upstream", upstream},
	} {
		output, status := harness.Run(t, harness.Command(t, harness.Binary(t), append([]string{"sidecar", "--port", port}, flags...)...))
		if status == 0 || !strings.Contains(output, want) {
			t.Errorf("%q: status %d and %q, want %q", flags, status, output, want)
		}
	}
}
