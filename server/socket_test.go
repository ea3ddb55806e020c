package server_test

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/server"
)

func withTLS(t *testing.T) option {
	key, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), new(x509.Certificate)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return func(c *server.Config) {
		c.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	}
}

func (n *node) dialTLS() *client {
	secure := tls.Client(n.dial().Conn, &tls.Config{InsecureSkipVerify: true})
	return &client{Conn: secure, t: n.t, in: bufio.NewReader(secure)}
}

func TestASlowReaderGetsEveryReplyBeforeItsConnectionCloses(t *testing.T) {
	const requests = 100
	check := func(t *testing.T, c *client) {
		padding := text(kib)
		c.send(strings.Repeat(frame("ECHO", padding), requests) + frame("QUIT"))
		pass(10 * time.Second)
		for i := range requests {
			if got := c.reply(); got != padding {
				t.Fatalf("reply %d is %.50s", i, got)
			}
		}
		equal(t, c.reply(), "OK")
		equal(t, c.reply(), closed)
	}
	inFakeTime(t, func(t *testing.T, n *node) { check(t, n.dial()) })
	inFakeTime(t, func(t *testing.T, n *node) { check(t, n.dialTLS()) }, withTLS(t))
}
