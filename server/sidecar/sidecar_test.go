package sidecar

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"

	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/policy"
)

// cutOff returns a sidecar that has never reached Sluice, and so answers by itself.
func cutOff(t testing.TB) *Sidecar {
	rules, err := policy.Parse([]byte(`rules:
- {name: user, match: {route: /api}, per: user, limit: 3/h}
- {name: login, match: {route: /login}, per: ip, limit: 5/h, on_failure: closed}`))
	if err != nil {
		t.Fatal(err)
	}
	log := slog.New(slog.DiscardHandler)
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("refused") }
	c, err := client.New("redis://sluice.invalid", client.WithDialer(refuse), client.WithPolicy(rules), client.WithLogger(log), client.WithGrace(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return &Sidecar{Client: c, Log: log}
}

// Each request gets one whole reply, whatever it holds.
func FuzzRequests(f *testing.F) {
	for _, seed := range []string{
		"CL.THROTTLE a 1 1 60\r\nTB.CHECK b 10 1s 5 BURST 25 REFUND MS\r\nFW.CHECK c 1 month 0\r\nSWL.CHECK d 0 1ms\r\n",
		"RL.ALL SWC.CHECK \"a\\r\\n\" 1 1m AND TB.CHECK b 1000000000000000 1ms 9223372036854775807\r\n",
		"RL.CHECK route=/api user=u COST 2\r\nRL.CHECK route=/login ip=::1\r\nRL.CHECK a=1 a=2\r\nRL.CHECK WITHOUT user\r\n",
		"*2\r\n$4\r\nECHO\r\n$2\r\n\r\n\r\n\"x\\r\\n+OK\"\r\nSELECT 1\r\nINFO\r\nCLIENT SETNAME n\r\nHELLO 2\r\nQUIT\r\nPING\r\n",
		"HELLO 3\r\nINFO\r\n", "PING\r\n*1\r\n$x\r\n",
	} {
		f.Add([]byte(seed))
	}
	s := cutOff(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		c := &conn{Sidecar: s, parser: resp.Parser{Limits: requestLimits}}
		requests, parser := 0, resp.Parser{Limits: requestLimits}
		for rest := append([]byte(nil), input...); !c.closing; {
			args, size, err := parser.Next(rest, nil)
			if err != nil {
				size = len(rest)
			} else if size == 0 {
				return
			}
			c.out.Reset()
			c.answer(input[:size])
			input, rest, requests = input[size:], rest[size:], requests+1
			if c.out.RESP3() {
				continue // which redcon cannot read
			}
			if read, _ := redcon.ReadNextRESP(c.out.Bytes()); read != c.out.Len() || (read > 0) != (len(args) > 0 || err != nil) {
				t.Fatalf("request %d got %q", requests, c.out.Bytes())
			}
		}
	})
}
