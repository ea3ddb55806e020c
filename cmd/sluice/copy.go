package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sluice/sluice/internal/transfer"
)

const copyUsage = `Copies live keys, with their TTLs, from Redis to Sluice or back.

Usage:
  sluice copy FROM TO [flags]

FROM and TO are host:port or redis[s]://[[user]:password@]host[:port][/db].
Either may be Redis, any node of a Redis Cluster, or Sluice. With no /db, every
database is copied. A key that TO already has is replaced.

Flags:
%s
Other users can see arguments, so prefer SLUICE_FROM_PASSWORD and SLUICE_TO_PASSWORD.
`

func copyKeys(ctx context.Context, args []string) error {
	flags := newFlags("sluice copy", copyUsage)
	match := flags.String("match", "*", "copy only the keys that match this `glob`")
	ca := flags.String("tls-ca", "", "CA `file` (PEM) to trust for rediss://, besides the system's")
	cert := flags.String("tls-cert", "", "certificate `file` (PEM) for a server that asks for one")
	key := flags.String("tls-key", "", "private key `file` (PEM)")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if flags.NArg() != 2 {
		return usagef("copy needs FROM and TO; see sluice copy --help")
	}
	secure, err := clientTLS(*ca, *cert, *key)
	if err != nil {
		return err
	}
	from, err := transfer.ParseEndpoint(flags.Arg(0), os.Getenv("SLUICE_FROM_PASSWORD"), secure)
	if err != nil {
		return usagef("FROM is %w", err)
	}
	to, err := transfer.ParseEndpoint(flags.Arg(1), os.Getenv("SLUICE_TO_PASSWORD"), secure)
	if err != nil {
		return usagef("TO is %w", err)
	}
	if *ca+*cert != "" && from.TLS == nil && to.TLS == nil {
		return usagef("the TLS flags need a rediss:// URL")
	}
	return copyWithProgress(ctx, from, to, *match)
}

func copyWithProgress(ctx context.Context, from, to transfer.Endpoint, match string) error {
	var tally transfer.Tally
	start, done := time.Now(), make(chan error)
	go func() { done <- transfer.Copy(ctx, from, to, match, &tally) }()
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
			fmt.Fprintln(os.Stderr, tally.Progress())
		case err := <-done:
			if err == nil {
				fmt.Print(tally.Summary(time.Since(start)))
				return nil
			}
			if ctx.Err() != nil {
				err = errors.New("interrupted")
			}
			if copied := tally.Count(transfer.Copied); copied > 0 {
				return fmt.Errorf("copy stopped after %d keys: %w", copied, err)
			}
			return fmt.Errorf("copy: %w", err)
		}
	}
}

func clientTLS(ca, cert, key string) (*tls.Config, error) {
	config := new(tls.Config)
	if (cert == "") != (key == "") {
		return nil, usagef("a client certificate needs both --tls-cert and --tls-key")
	}
	if cert != "" {
		certificate, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if ca == "" {
		return config, nil
	}
	var err error
	if config.RootCAs, err = x509.SystemCertPool(); err != nil {
		return nil, err
	}
	return config, addAuthorities(config.RootCAs, ca)
}

func addAuthorities(pool *x509.CertPool, path string) error {
	authorities, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("--tls-ca: %w", err)
	}
	if !pool.AppendCertsFromPEM(authorities) {
		return fmt.Errorf("--tls-ca: %s holds no PEM certificate", path)
	}
	return nil
}
