package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/sluice/sluice/internal/reload"
	"github.com/sluice/sluice/server"
)

// passwords returns nil if clients need none.
func (o *options) passwords(log *slog.Logger) (func() []string, error) {
	switch {
	case len(o.password) > server.MaxPassword:
		return nil, usagef("--password is over the limit of %d bytes", server.MaxPassword)
	case o.password != "":
		return func() []string { return []string{o.password} }, nil
	case o.passwordFile != "":
		return reload.New(log, "the password file", func() ([]string, error) { return readSecrets(o.passwordFile) })
	}
	return nil, nil
}

// readSecrets reads one secret from each line that is not blank. Two let an old
// and a new one overlap.
func readSecrets(path string) (secrets []string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--password-file: %w", err)
	}
	lines := strings.FieldsFunc(strings.TrimPrefix(string(text), "\uFEFF"), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range lines {
		switch line = strings.TrimSpace(line); {
		case strings.ContainsRune(line, 0):
			return nil, fmt.Errorf("--password-file: %s is not plain text; save it as UTF-8", path)
		case len(line) > server.MaxPassword:
			return nil, fmt.Errorf("--password-file: %s has a line over the limit of %d bytes", path, server.MaxPassword)
		case line != "":
			secrets = append(secrets, line)
		}
	}
	if len(secrets) == 0 {
		return nil, fmt.Errorf("--password-file: %s is empty", path)
	}
	return secrets, nil
}

// tlsConfig returns nil if TLS is off.
func (o *options) tlsConfig(log *slog.Logger) (*tls.Config, error) {
	if o.tlsCert == "" {
		return nil, nil
	}
	current, err := reload.New(log, "the TLS certificate", o.readTLS)
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current(), nil }}, nil
}

func (o *options) readTLS() (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(o.tlsCert, o.tlsKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if o.tlsCA == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(o.tlsCA)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", o.tlsCA)
	}
	return config, nil
}
