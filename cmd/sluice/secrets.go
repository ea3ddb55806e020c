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

const maxPasswords = 64

// passwords returns nil if clients need none.
func (o *options) passwords(log *slog.Logger) (func() []string, error) {
	return secretSource(log, "password", o.password, o.passwordFile, maxPasswords)
}

// secretSource returns the secrets of a flag or of its -file twin, or nil if
// neither is set.
func secretSource(log *slog.Logger, flag, value, path string, most int) (func() []string, error) {
	switch {
	case value != "" && path != "":
		return nil, usagef("give --%s or --%[1]s-file, not both", flag)
	case len(value) > server.MaxPassword:
		return nil, usagef("--%s is over the limit of %d bytes", flag, server.MaxPassword)
	case value != "":
		return func() []string { return []string{value} }, nil
	case path == "":
		return nil, nil
	}
	return reload.New(log, "the "+flag+" file", func() ([]string, error) {
		secrets, err := readSecrets(path, most)
		if err != nil {
			return nil, fmt.Errorf("--%s-file: %w", flag, err)
		}
		return secrets, nil
	})
}

// readSecrets reads one secret from each line that is not blank. Two let an old
// and a new one overlap.
func readSecrets(path string, most int) (secrets []string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lines := strings.FieldsFunc(strings.TrimPrefix(string(text), "\uFEFF"), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range lines {
		switch line = strings.TrimSpace(line); {
		case strings.ContainsRune(line, 0):
			return nil, fmt.Errorf("%s is not plain text; save it as UTF-8", path)
		case len(line) > server.MaxPassword:
			return nil, fmt.Errorf("%s has a line over the limit of %d bytes", path, server.MaxPassword)
		case line != "":
			secrets = append(secrets, line)
		}
	}
	switch {
	case len(secrets) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	case len(secrets) > most:
		return nil, fmt.Errorf("%s has more than %d secrets", path, most)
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
