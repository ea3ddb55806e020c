package main

import (
	"cmp"
	"fmt"
	"net"
	"time"

	"github.com/redis/rueidis"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/transfer"
)

// target is the flags that say how to reach a running server.
type target struct{ server, ca, cert, key string }

func (t *target) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&t.server, "server", "", "any node's `address`: host:port or redis[s]://... (default SLUICE_SERVER, or 127.0.0.1:6379)")
	flags.StringVar(&t.ca, "tls-ca", "", "CA `file` (PEM) to trust for rediss://, besides the system's")
	flags.StringVar(&t.cert, "tls-cert", "", "certificate `file` (PEM) for a server that asks for one")
	flags.StringVar(&t.key, "tls-key", "", "private key `file` (PEM)")
}

func (t *target) connect(getenv func(string) string) (rueidis.Client, error) {
	secure, err := clientTLS(t.ca, t.cert, t.key)
	if err != nil {
		return nil, err
	}
	password := getenv("SLUICE_PASSWORD")
	if path := getenv("SLUICE_PASSWORD_FILE"); password == "" && path != "" {
		passwords, err := readSecrets(path, maxPasswords)
		if err != nil {
			return nil, fmt.Errorf("SLUICE_PASSWORD_FILE: %w", err)
		}
		password = passwords[0]
	}
	e, err := transfer.ParseEndpoint(cmp.Or(t.server, getenv("SLUICE_SERVER"), "127.0.0.1"), password, secure)
	switch {
	case err != nil:
		return nil, usagef("--server is %w", err)
	case t.ca+t.cert != "" && e.TLS == nil:
		return nil, usagef("the TLS flags need a rediss:// URL")
	}
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{e.Addr}, Username: e.User, Password: e.Password, TLSConfig: e.TLS,
		Dialer:            net.Dialer{Timeout: 10 * time.Second},
		ForceSingleClient: true, DisableCache: true, DisableRetry: true, PipelineMultiplex: -1,
	})
	if err != nil {
		if client != nil {
			client.Close()
		}
		return nil, fmt.Errorf("%s: %w", e.Addr, err)
	}
	return client, nil
}
