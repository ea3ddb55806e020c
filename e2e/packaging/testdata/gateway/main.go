// Command gateway makes three calls under a limit of two, from a module of its own.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/sluice/sluice/client"
)

func main() {
	limiter, err := client.New("redis://"+os.Args[1], client.WithTimeout(30*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()
	for range 3 {
		decision, err := limiter.Allow(context.Background(), "imported", client.SlidingLog(2, time.Hour))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("limited:", decision.Limited)
	}
}
