package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/sluice/sluice/policy"
)

// The defaults of the options.
const (
	DefaultTimeout      = 250 * time.Millisecond
	DefaultGrace        = 2 * time.Second
	DefaultSyncInterval = 100 * time.Millisecond
	DefaultCeiling      = 1024
	DefaultFleet        = "default"
)

// An Option changes a default of New.
type Option func(*settings)

type settings struct {
	timeout, grace, syncInterval time.Duration

	fastPath           bool
	fleetName          string
	fleetSize, ceiling int
	firstPolicy        *policy.Policy
	log                *slog.Logger
	tls                *tls.Config
	dial               func(ctx context.Context, network, addr string) (net.Conn, error)
}

func defaults() settings {
	return settings{
		timeout: DefaultTimeout, grace: DefaultGrace, fastPath: true,
		fleetName: DefaultFleet, fleetSize: 1, ceiling: DefaultCeiling,
		log: slog.Default(), dial: new(net.Dialer).DialContext,
	}
}

func (s *settings) validate() error {
	const maxFleetName = 128
	switch {
	case s.timeout < time.Millisecond:
		return errors.New("the timeout must be at least 1ms")
	case s.grace < 0:
		return errors.New("the grace period must not be negative")
	case s.syncInterval != 0 && s.syncInterval < time.Millisecond:
		return errors.New("the sync interval must be at least 1ms")
	case s.fleetName == "" || len(s.fleetName) > maxFleetName:
		return errors.New("the fleet's name must have from 1 to 128 bytes")
	case s.fleetSize < 1:
		return errors.New("the fleet size must be at least 1")
	case s.ceiling < 1:
		return errors.New("the ceiling must be at least 1")
	case s.log == nil || s.dial == nil:
		return errors.New("the logger and the dialer must not be nil")
	}
	return nil
}

// WithTimeout sets how long a node may leave a call unanswered before its breaker opens.
func WithTimeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

// WithoutFastPath sends every call to Sluice, however hot its key.
func WithoutFastPath() Option { return func(s *settings) { s.fastPath = false } }

// WithPeriodicSync admits from a local counter for each key in use, and
// reconciles it every interval, or DefaultSyncInterval for 0. The fleet can then
// overshoot a limit by what it is offered in one interval and one round trip.
func WithPeriodicSync(interval time.Duration) Option {
	return func(s *settings) { s.syncInterval = cmp.Or(interval, DefaultSyncInterval) }
}

// WithFleet names the gateways that share this one's traffic. Give each service
// its own name, or their shares in an outage will be too small.
func WithFleet(name string) Option { return func(s *settings) { s.fleetName = name } }

// WithFleetSize sets the size to assume, in place of 1, until Sluice has counted the fleet.
func WithFleetSize(n int) Option { return func(s *settings) { s.fleetSize = n } }

// WithPolicy sets the rules to go by until Sluice's own are known. Without it, a
// gateway that starts during an outage cannot tell open rules from closed ones.
func WithPolicy(p *policy.Policy) Option { return func(s *settings) { s.firstPolicy = p } }

// WithGrace sets how long a gateway that has yet to reach Sluice is lenient. It
// holds an open limit to the whole of it, not to a share, and a Check that has no
// policy waits for one. Closed limits refuse all the same.
func WithGrace(d time.Duration) Option { return func(s *settings) { s.grace = d } }

// WithCeiling sets how many requests that the fallback admitted may be inside
// the middleware's handlers at once. Any more are shed.
func WithCeiling(requests int) Option { return func(s *settings) { s.ceiling = requests } }

// WithLogger sets where changes of state are logged, in place of slog.Default.
func WithLogger(log *slog.Logger) Option { return func(s *settings) { s.log = log } }

// WithTLS sets the authorities and client certificate for a rediss:// URL.
func WithTLS(config *tls.Config) Option { return func(s *settings) { s.tls = config } }

// WithDialer sets how connections are made. TLS goes on top of them.
func WithDialer(dial func(ctx context.Context, network, addr string) (net.Conn, error)) Option {
	return func(s *settings) { s.dial = dial }
}
