package link

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/direct"
	"github.com/sluice/sluice/internal/wire"
)

const (
	// Command turns a client's connection into a link, once it has been answered
	// with OK. A handshake follows, so it gives an ordinary client nothing.
	Command = "SLUICE.PEER"

	// A release speaks its own version and the one before, so that a cluster can
	// be upgraded a node at a time.
	version, oldestVersion = 1, 1

	handshakeTimeout = 2 * time.Second
	maxGreeting      = 4 << 10
	guessDelay       = 100 * time.Millisecond
)

var errSecret = errors.New("the two sides have different secrets")

// Identity is what one side of a link tells the other, once that has proved
// that it knows the secret.
type Identity struct {
	Name   string
	Gossip string // the address to join it at
	Region string // "" if it has none, or its release does not say
}

// handshake is one side's part in proving that both know the secret, without
// sending it. The proofs cover the TLS session, if there is one, so they also
// show that nobody is in between.
type handshake struct {
	conn       net.Conn
	in         *bufio.Reader
	secrets    []string
	transcript []byte
	err        error
}

func newHandshake(conn net.Conn, secrets []string) *handshake {
	h := &handshake{conn: conn, in: bufio.NewReaderSize(conn, 64<<10), secrets: secrets}
	h.err = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	return h
}

func (h *handshake) send(body []byte) {
	if h.err == nil {
		_, h.err = h.conn.Write(appendFrame(nil, frame{body: body}))
	}
}

func (h *handshake) receive() []byte {
	var f frame
	if h.err == nil {
		h.err = f.read(h.in, maxGreeting)
	}
	return f.body
}

// challenge exchanges versions and random numbers.
func (h *handshake) challenge(dialer bool) {
	var mine wire.Message
	mine.Uint(oldestVersion)
	mine.Uint(version)
	mine.Text(rand.Text())
	h.send(mine)
	theirs := h.receive()
	r := wire.Read(theirs)
	if oldest, newest := r.Uint(), r.Uint(); h.err == nil && (oldest > version || newest < oldestVersion) {
		h.err = fmt.Errorf("it speaks peer protocols %d to %d, and this release %d to %d; upgrade one release at a time", oldest, newest, oldestVersion, version)
	}
	if h.transcript = append(mine, theirs...); !dialer {
		h.transcript = append(theirs, mine...)
	}
	if secure, ok := h.conn.(*tls.Conn); ok && h.err == nil {
		var binding []byte
		state := secure.ConnectionState()
		binding, h.err = state.ExportKeyingMaterial("sluice peer", nil, sha256.Size)
		h.transcript = append(h.transcript, binding...)
	}
}

func (h *handshake) proof(role, secret string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(role))
	mac.Write(h.transcript)
	return mac.Sum(nil)
}

// prove sends a proof for each secret, since during a rotation either may be the shared one.
func (h *handshake) prove(role string, self Identity) {
	var m wire.Message
	m.Count(len(h.secrets))
	for _, secret := range h.secrets {
		m.Bytes(h.proof(role, secret))
	}
	m.Text(self.Name)
	m.Text(self.Gossip)
	m.Text(self.Region)
	h.send(m)
}

func (h *handshake) verify(role string) Identity {
	r, proved := wire.Read(h.receive()), false
	for range r.Below(MaxSecrets + 1) {
		given := r.Bytes()
		for _, secret := range h.secrets {
			proved = proved || hmac.Equal(given, h.proof(role, secret))
		}
	}
	if h.err == nil && !proved {
		h.err = errSecret
	}
	return Identity{Name: r.Text(), Gossip: r.Text(), Region: r.Text()}
}

func (h *handshake) finish() error {
	if h.err != nil {
		return h.err
	}
	return h.conn.SetDeadline(time.Time{})
}

// dial connects to a node's client address and makes the connection a link.
func (n *Network) dial(ctx context.Context, addr string) (conn net.Conn, in *bufio.Reader, peer Identity, err error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	if conn, err = dialer.DialContext(ctx, "tcp", addr); err != nil {
		return nil, nil, peer, err
	}
	plain := direct.New(conn)
	conn = plain
	defer context.AfterFunc(ctx, func() { _ = plain.Close() })()
	if n.config.Certificate != nil {
		conn = tls.Client(conn, &tls.Config{
			// Nodes are known by address and not by name. The proofs authenticate the session.
			InsecureSkipVerify:   true,
			MinVersion:           tls.VersionTLS13,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return n.config.Certificate(), nil },
		})
	}
	h := newHandshake(conn, n.config.Secrets())
	if _, h.err = conn.Write([]byte(Command + "\r\n")); h.err == nil {
		var line []byte
		if line, h.err = h.in.ReadSlice('\n'); h.err == nil && string(line) != "+OK\r\n" {
			h.err = fmt.Errorf("it is not a cluster node: %.100q", strings.TrimSpace(string(line)))
		}
	}
	h.challenge(true)
	h.prove("dialer", n.config.Self)
	peer = h.verify("listener")
	if err := h.finish(); err != nil {
		_ = conn.Close()
		return nil, nil, peer, err
	}
	return conn, h.in, peer, nil
}

// accept is the listener's side. It proves nothing to a dialer that has not.
func (n *Network) accept(conn net.Conn) (*bufio.Reader, Identity, error) {
	h := newHandshake(conn, n.config.Secrets())
	h.challenge(false)
	peer := h.verify("dialer")
	if errors.Is(h.err, errSecret) {
		time.Sleep(guessDelay)
		_, _ = conn.Write(appendFrame(nil, frame{})) // no proofs, so that the dialer can say why
	}
	h.prove("listener", n.config.Self)
	return h.in, peer, h.finish()
}
