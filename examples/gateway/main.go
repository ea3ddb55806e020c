// Command gateway is a small API behind two layers of Sluice's limits. From the
// repository's root:
//
//	go run ./cmd/sluice --policy examples/gateway/policy.yaml &
//	go run ./examples/gateway &
//	curl -i -H 'X-Api-Key: k7' localhost:8080/hello
//	curl -i -X POST localhost:8080/login
//	curl localhost:8080/stats
//
// Then stop Sluice, and try them again.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/sluice/sluice/client"
)

func main() {
	url := flag.String("sluice", "redis://127.0.0.1:6379", "the URL of Sluice")
	listen := flag.String("listen", "127.0.0.1:8080", "where to listen")
	flag.Parse()
	log.Fatal(serve(*url, *listen))
}

func serve(url, listen string) error {
	limiter, err := client.New(url)
	if err != nil {
		return err
	}
	defer limiter.Close()

	// The edge knows only the caller's address. Name your load balancers in ByAddress.
	edge := limiter.Limit("edge", client.PerSecond(200), client.ByAddress())

	// The application knows the route and the customer, and leaves the rest to the policy.
	byPolicy := limiter.Enforce(func(r *http.Request) client.Fields {
		fields := client.Fields{"route": r.Pattern, "ip": client.Address(r).String()}
		if key := r.Header.Get("X-Api-Key"); key != "" {
			fields["api_key"] = key
		}
		return fields
	})

	mux := http.NewServeMux()
	mux.Handle("GET /hello", byPolicy(say("hello")))
	mux.Handle("POST /login", byPolicy(say("welcome")))
	mux.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(limiter.Stats()) // the caller has gone
	})
	log.Printf("listening on http://%s", listen)
	return (&http.Server{Addr: listen, Handler: edge(mux), ReadHeaderTimeout: 10 * time.Second}).ListenAndServe()
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, text) }
}
