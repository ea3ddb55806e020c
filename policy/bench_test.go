package policy

import (
	"fmt"
	"testing"
)

// mixedRules has three general rules, and the rest for particular customers,
// routes and networks.
func mixedRules(n int) string {
	bodies := []string{
		"name: edge, per: ip, limit: 600/m",
		"name: free-plan, match: {plan: free}, per: api_key, limit: 100/s",
		"name: export, match: {route: '/export/*'}, per: api_key, limit: 1000/m, cost: 50",
	}
	for i := range n - len(bodies) {
		match := []string{
			fmt.Sprintf("api_key: key-%d", i),
			fmt.Sprintf("api_key: [key-%d, old-%[1]d], plan: pro", i),
			fmt.Sprintf("route: '/api/v1/service%d/*'", i),
			fmt.Sprintf("route: '/api/v1/*/report%d'", i),
			fmt.Sprintf("ip: 10.%d.%d.0/25", i/256, i%256),
			fmt.Sprintf("ip: '2001:db8:%x::/48', plan: free", i),
			fmt.Sprintf("plan: plan-%d, route: '/api/v2/service%d/*'", i%40, i/40),
		}[i%7]
		bodies = append(bodies, fmt.Sprintf("name: r%d, match: {%s}, per: api_key, limit: 10/s", i, match))
	}
	return rules(bodies...)
}

// BenchmarkMatch takes four fields from name=value to three keys. The requests
// vary, and their keys and addresses lie among those that the rules name.
func BenchmarkMatch(b *testing.B) {
	requests := make([][4][]byte, 1024)
	for i := range requests {
		requests[i] = [4][]byte{
			fmt.Appendf(nil, "api_key=key-%d", i*7+2), []byte("plan=free"), []byte("route=/export/csv"),
			fmt.Appendf(nil, "ip=10.%d.%d.200", i%40, i*37%256),
		}
	}
	for _, n := range []int{3, 10, 10000} {
		p := mustParse(b, mixedRules(n))
		b.Run(fmt.Sprint(n, "rules"), func(b *testing.B) {
			var r Request
			for i := 0; b.Loop(); i++ {
				r.Reset()
				for _, pair := range &requests[i%1024] {
					r.AddPair(pair)
				}
				if m, err := p.Match(&r, 1); len(m) != 3 {
					b.Fatal(m, err)
				}
			}
		})
	}
}

func BenchmarkParse10000Rules(b *testing.B) {
	text := mixedRules(10000)
	for b.Loop() {
		mustParse(b, text)
	}
}
