package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/sidecar"
)

const sidecarUsage = `The sidecar serves the limiter commands and /v1/check on loopback, through the
gateway client: hot keys are decided here, and limits hold while Sluice is down.

Usage:
  sluice sidecar --upstream redis://[:password@]host[:port] [flags]

Flags:
%s
Each flag can also be set in the environment: --upstream is SLUICE_UPSTREAM.
`

type sidecarOptions struct {
	options // for where to listen, the log, the policy and TLS

	upstream, fleet, onFailure string
	fleetSize                  int
	timeout, grace, sync       time.Duration
}

func parseSidecarOptions(args []string, getenv func(string) string) (*sidecarOptions, error) {
	o := new(sidecarOptions)
	flags := newFlags("sluice sidecar", sidecarUsage)
	flags.StringVar(&o.upstream, "upstream", "", "redis:// or rediss:// `URL` of Sluice; other users can see flags, so give one with a password in the environment")
	flags.StringVar(&o.bind, "bind", "127.0.0.1", "loopback `address` to listen on")
	flags.Uint16Var(&o.port, "port", defaultPort, "`port` to listen on")
	flags.StringVar(&o.http, "http", "", "loopback `host:port` for /v1/check, or off (default --port + 3000)")
	flags.StringVar(&o.onFailure, "on-failure", "open", "`mode` of commands that carry their own limit while Sluice is down: open or closed")
	flags.DurationVar(&o.timeout, "timeout", client.DefaultTimeout, "`time` that a node has to answer")
	flags.DurationVar(&o.sync, "sync", 0, "count locally and reconcile at this `interval`, such as 100ms (default off)")
	flags.StringVar(&o.fleet, "fleet", client.DefaultFleet, "`name` of the gateways that share this one's traffic")
	flags.IntVar(&o.fleetSize, "fleet-size", 1, "`number` of gateways to assume until Sluice has counted them")
	flags.StringVar(&o.policy, "policy", "", "policy `file` to go by until Sluice's own is known")
	flags.DurationVar(&o.grace, "grace", client.DefaultGrace, "`time` for which a start with Sluice down is lenient")
	flags.StringVar(&o.tlsCA, "upstream-ca", "", "CA `file` (PEM) that signed Sluice's certificate (default the system's)")
	flags.StringVar(&o.tlsCert, "upstream-cert", "", "certificate `file` (PEM) to show to Sluice")
	flags.StringVar(&o.tlsKey, "upstream-key", "", "private key `file` (PEM) of that certificate")
	flags.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	if err := parseFlags(flags, args); err != nil {
		return nil, err
	}
	if err := readEnvironment(flags, getenv); err != nil {
		return nil, err
	}
	switch {
	case flags.NArg() > 0 || o.upstream == "":
		return nil, usagef("the sidecar takes --upstream URL and no arguments; see sluice sidecar --help")
	case o.onFailure != "open" && o.onFailure != "closed":
		return nil, usagef("--on-failure must be open or closed, not %q", o.onFailure)
	case (o.tlsCert == "") != (o.tlsKey == ""):
		return nil, usagef("give both --upstream-cert and --upstream-key")
	}
	return o, nil
}

func runSidecar(ctx context.Context, args []string) error {
	o, err := parseSidecarOptions(args, os.Getenv)
	if err != nil {
		return err
	}
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: o.logLevel}))
	address, err := onLoopback("--bind", net.JoinHostPort(o.bind, strconv.Itoa(int(o.port))))
	if err == nil && o.http != "" && !strings.EqualFold(o.http, "off") {
		_, err = onLoopback("--http", o.http)
	}
	if err != nil {
		return err
	}
	if o.isOwnUpstream(address) {
		return usagef("--upstream is the sidecar's own address; choose another --port")
	}
	limiter, err := o.connect(log)
	if err != nil {
		return err
	}
	defer limiter.Close()
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	defer func() { _ = listener.Close() }() // Serve has, unless starting failed
	site, siteURL, err := o.startHTTP(address, &server.Config{Log: log, MaxClients: maxHTTPClients})
	if err != nil {
		return err
	}
	s := &sidecar.Sidecar{Client: limiter, FailClosed: o.onFailure == "closed", Log: log}
	if site != nil {
		defer site.Close()
		site.Attach(s)
	}
	log.Info("the sidecar is ready", "version", version(), "address", listener.Addr(), "http", siteURL)
	s.Serve(ctx, listener)
	return nil
}

func onLoopback(flag, hostPort string) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", hostPort)
	if err != nil {
		return nil, usagef("%s: %w", flag, err)
	}
	if !address.IP.IsLoopback() {
		return nil, usagef("%s must be on loopback, since the sidecar asks for no password", flag)
	}
	return address, nil
}

// isOwnUpstream catches what a busy port would not, while a local Sluice is down.
func (o *sidecarOptions) isOwnUpstream(listening *net.TCPAddr) bool {
	u, err := url.Parse(o.upstream)
	if err != nil { // the client says what is wrong with it
		return false
	}
	host := strings.Replace(withPort(u.Host, defaultPort), "localhost", listening.IP.String(), 1)
	return host == listening.String()
}

func (o *sidecarOptions) connect(log *slog.Logger) (*client.Client, error) {
	secure, err := o.upstreamTLS()
	if err != nil {
		return nil, err
	}
	settings := []client.Option{
		client.WithLogger(log), client.WithTLS(secure), client.WithTimeout(o.timeout), client.WithGrace(o.grace),
		client.WithFleet(o.fleet), client.WithFleetSize(o.fleetSize),
	}
	if o.sync != 0 {
		settings = append(settings, client.WithPeriodicSync(o.sync))
	}
	if o.policy != "" {
		rules, err := policy.Load(o.policy)
		if err != nil {
			return nil, fmt.Errorf("--policy: %w", err)
		}
		settings = append(settings, client.WithPolicy(rules))
	}
	limiter, err := client.New(o.upstream, settings...)
	if err != nil {
		return nil, fmt.Errorf("cannot start the sidecar: %w", errors.Unwrap(err))
	}
	return limiter, nil
}

// upstreamTLS returns nil if the URL's defaults will do.
func (o *sidecarOptions) upstreamTLS() (*tls.Config, error) {
	if o.tlsCA == "" && o.tlsCert == "" {
		return nil, nil
	}
	config := new(tls.Config)
	if o.tlsCert != "" {
		// Reading it at each handshake follows a renewal.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(o.tlsCert, o.tlsKey)
			return &certificate, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, fmt.Errorf("--upstream-cert and --upstream-key: %w", err)
		}
	}
	if o.tlsCA != "" {
		authorities, err := os.ReadFile(o.tlsCA)
		if err != nil {
			return nil, fmt.Errorf("--upstream-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--upstream-ca: %s holds no PEM certificate", o.tlsCA)
		}
	}
	return config, nil
}
