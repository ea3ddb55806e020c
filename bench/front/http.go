package front

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
)

// Run is the subcommand, which proc can start and measure as it does Sluice. Its
// arguments are the command that makes a decision.
func Run(ctx context.Context, args []string) error {
	flags := pflag.NewFlagSet("front", pflag.ContinueOnError)
	port := flags.Uint16("port", 0, "where to show that it is ready; HTTP is where Sluice would have it")
	redisPort := flags.Uint16("redis-port", 0, "where Redis is, on loopback")
	limit := flags.Int64("limit", 0, "the command's limit")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *port == 0 || *redisPort == 0 || flags.NArg() == 0 {
		return errors.New("front needs --port, --redis-port and a command")
	}
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	limiter, err := Dial(netip.AddrPortFrom(loopback, *redisPort), *limit, load.Call{{Args: flags.Args()}})
	if err != nil {
		return err
	}
	defer limiter.Close()

	self := proc.Server{Addr: netip.AddrPortFrom(loopback, *port)}
	listener, err := net.Listen("tcp4", self.HTTP().String())
	if err != nil {
		return err
	}
	failed := make(chan error, 2)
	go func() { failed <- http.Serve(listener, limiter) }()
	go func() {
		failed <- redcon.ListenAndServe(self.Addr.String(), func(c redcon.Conn, _ redcon.Command) { c.WriteInt(0) }, nil, nil)
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// ServeHTTP decides on the parameter api_key, and answers with a status and two headers.
func (l *Limiter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, id, _ := strings.Cut(r.URL.Query().Get("api_key"), ":")
	remaining, allowed, err := l.Allow(context.Background(), id)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("X-Ratelimit-Limit", strconv.FormatInt(l.limit, 10))
	w.Header().Set("X-Ratelimit-Remaining", strconv.FormatInt(remaining, 10))
	if !allowed {
		w.WriteHeader(http.StatusTooManyRequests)
	}
}
