package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/netip"
	"time"

	"github.com/sluice/sluice/client"
)

func Example() {
	limiter, err := client.New("redis://localhost:6379")
	if err != nil {
		log.Fatal(err)
	}
	limit := limiter.Limit("api", client.PerSecond(100), client.ByAddress())
	log.Fatal(http.ListenAndServe(":8080", limit(http.DefaultServeMux)))
}

// The other examples share these.
var (
	limiter *client.Client
	ctx     context.Context
)

func ExampleClient_AllowN() {
	const megabytes = 25
	d, err := limiter.AllowN(ctx, "upload:7", client.TokenBucket(10, time.Second, 100), megabytes)
	if err != nil {
		log.Fatal(err)
	}
	if d.Limited {
		fmt.Println("try again in", d.RetryAfter)
	}
}

func ExampleClient_Check() {
	d, err := limiter.Check(ctx, client.Fields{"route": "/login", "ip": "192.0.2.1"})
	switch {
	case errors.Is(err, client.ErrUnavailable):
		fmt.Println("Sluice is down, and the rule is closed")
	case err != nil:
		log.Fatal(err)
	case d.Limited:
		fmt.Println("denied under", d.Rule, "by the", d.Source)
	}
}

func ExampleClient_Wait() {
	// Every worker in the fleet keeps to a partner's 20 calls a second.
	for _, order := range []string{"a", "b", "c"} {
		if err := limiter.Wait(ctx, "partner", client.TokenBucket(20, time.Second, 1)); err != nil {
			log.Fatal(err)
		}
		fmt.Println("sending", order)
	}
}

func ExampleClient_Guard() {
	bySize := limiter.Guard(func(r *http.Request) (client.Decision, error) {
		kilobytes := max(r.ContentLength, 0)/1024 + 1
		return limiter.CheckN(r.Context(), client.Fields{"api_key": r.Header.Get("X-Api-Key")}, kilobytes)
	})
	http.Handle("/upload", bySize(http.NotFoundHandler()))
}

func ExampleAddress() {
	r := &http.Request{RemoteAddr: "10.0.0.5:4000", Header: http.Header{"X-Forwarded-For": {"203.0.113.66, 192.0.2.1"}}}
	fmt.Println(client.Address(r))
	fmt.Println(client.Address(r, netip.MustParsePrefix("10.0.0.0/8")))
	// Output:
	// 10.0.0.5
	// 192.0.2.1
}
