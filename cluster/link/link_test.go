package link

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/wire"
)

const patient = 10 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func certificate() func() *tls.Certificate {
	key := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	template := new(x509.Certificate)
	c := &tls.Certificate{Certificate: [][]byte{must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}, PrivateKey: key}
	return func() *tls.Certificate { return c }
}

func network(name string, secure bool, secrets ...string) *Network {
	config := Config{Self: Identity{name, name + ":1", "eu"}, Secrets: func() []string { return secrets }}
	if secure {
		config.Certificate = certificate()
	}
	n := NewNetwork(config)
	n.Handle(Commands, func(from string, request, response []byte) ([]byte, error) {
		return fmt.Appendf(response, "%s said %s", from, request), nil
	})
	return n
}

// host is a listener on the loopback address, whose network can be replaced or stalled.
type host struct {
	Peer
	network atomic.Pointer[Network]
	stalled sync.RWMutex // while it is locked, nothing that arrives is passed on
	conns   sync.Map
}

type stallingConn struct {
	net.Conn
	host *host
}

func (c stallingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.host.stalled.RLock()
	defer c.host.stalled.RUnlock()
	return n, err
}

func listen(t *testing.T, serve func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				serve(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

func answerCommand(conn net.Conn, reply string) {
	_, _ = io.ReadFull(conn, make([]byte, len(Command+"\r\n")))
	_, _ = io.WriteString(conn, reply)
}

func serve(t *testing.T, n *Network) *host {
	h := new(host)
	h.network.Store(n)
	h.Peer = Peer{n.config.Self.Name, listen(t, func(conn net.Conn) {
		h.conns.Store(conn, nil)
		if conn = (stallingConn{conn, h}); n.config.Certificate != nil {
			conn = tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{*n.config.Certificate()}, ClientAuth: tls.RequireAnyClientCert})
		}
		answerCommand(conn, "+OK\r\n")
		_ = h.network.Load().Serve(conn)
	})}
	return h
}

func (h *host) dropConnections() {
	for conn := range h.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}

func connect(t *testing.T, n *Network, peer Peer) *Network {
	n.Connect(peer)
	t.Cleanup(func() { n.Disconnect(peer) })
	return n
}

// await calls until the error contains want, or for "" until there is none.
func await(t *testing.T, n *Network, peer Peer, want string) {
	t.Helper()
	for deadline := time.Now().Add(patient); ; time.Sleep(5 * time.Millisecond) {
		_, err := n.Call(peer, ping, nil, patient)
		if err == nil && want == "" || err != nil && want != "" && strings.Contains(err.Error(), want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the error is still %v, want %q", err, want)
		}
	}
}

func TestSecrets(t *testing.T) {
	for _, c := range []struct {
		dialer, listener string
		want             error
	}{
		{"old", "old", nil},
		{"old", "new", errSecret},
		{"old new", "old", nil},
		{"new", "old new", nil},
		{"new old", "old new", nil},
		{"a b", "c d", errSecret},
	} {
		for _, secure := range []bool{false, true} {
			h := serve(t, network("b", secure, strings.Fields(c.listener)...))
			found, err := network("a", secure, strings.Fields(c.dialer)...).Greet(t.Context(), h.Addr)
			if !errors.Is(err, c.want) || (found == Identity{"b", "b:1", "eu"}) != (c.want == nil) {
				t.Errorf("%+v, TLS %v: found %v, error %v", c, secure, found, err)
			}
		}
	}
}

func TestProofsAreTiedToTheTLSSession(t *testing.T) {
	h, own := serve(t, network("b", true, "secret")), *certificate()()
	proxy := listen(t, func(conn net.Conn) {
		front := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{own}})
		back := must(tls.Dial("tcp", h.Addr, &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{own}}))
		go func() { _, _ = io.Copy(back, front) }()
		_, _ = io.Copy(front, back)
	})
	if _, err := network("a", true, "secret").Greet(t.Context(), proxy); !errors.Is(err, errSecret) {
		t.Errorf("through a proxy that ends TLS: %v", err)
	}
}

func TestOtherServersAreNamed(t *testing.T) {
	var future wire.Message
	future.Uint(version + 1)
	future.Uint(version + 2)
	for reply, want := range map[string]string{
		"-ERR unknown command\r\n":                                  "not a cluster node",
		string(appendFrame([]byte("+OK\r\n"), frame{body: future})): "upgrade one release at a time",
	} {
		addr := listen(t, func(conn net.Conn) {
			answerCommand(conn, reply)
			_, _ = io.Copy(io.Discard, conn)
		})
		if _, err := network("a", false, "secret").Greet(t.Context(), addr); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	for _, secure := range []bool{false, true} {
		h := serve(t, network("b", secure, "secret"))
		a := connect(t, network("a", secure, "secret"), h.Peer)
		var callers sync.WaitGroup
		for caller := range 20 {
			callers.Go(func() {
				var call Call
				for i := range 20 {
					request := fmt.Sprint(caller, i, strings.Repeat(".", i*i*300))
					a.Start(&call, h.Peer, Commands, []byte(request), patient)
					if response, err := call.Wait(); err != nil || string(response) != "a said "+request {
						t.Errorf("%.20q was answered with %.20q, %v", request, response, err)
					}
				}
			})
		}
		callers.Wait()
		if _, err := a.Call(h.Peer, kinds, nil, patient); err == nil || !strings.Contains(err.Error(), "unknown kind") {
			t.Errorf("a call from a later release: %v", err)
		}
	}
}

func TestWaitingFramesShareAWrite(t *testing.T) {
	out := newOutbox()
	for id := range uint32(100) {
		out.put(frame{id: id})
	}
	near, far := net.Pipe() // a read gets no more than one write
	go func() { _ = out.drain(near, t.Context().Done()) }()
	if n, err := far.Read(make([]byte, 4096)); n != 100*frameHeader {
		t.Errorf("the first write has %d bytes, %v", n, err)
	}
}

func TestASlowCallHoldsUpNoOther(t *testing.T) {
	b, release := network("b", false, "secret"), make(chan struct{})
	b.Handle(Reports, func(string, []byte, []byte) ([]byte, error) { <-release; return nil, errors.New("at last") })
	h := serve(t, b)
	a := connect(t, network("a", false, "secret"), h.Peer)
	var slow Call
	a.Start(&slow, h.Peer, Reports, nil, patient)
	await(t, a, h.Peer, "")
	close(release)
	if _, err := slow.Wait(); err == nil || err.Error() != "at last" {
		t.Errorf("got %v, want the handler's error", err)
	}
}

func TestATimeoutTripsTheBreakerAndNoCallIsSentTwice(t *testing.T) {
	for _, reconnect := range []bool{false, true} {
		var runs atomic.Int32
		b, ran := network("b", false, "secret"), make(chan struct{}, 9)
		b.Handle(Reports, func(string, []byte, []byte) ([]byte, error) { runs.Add(1); ran <- struct{}{}; return nil, nil })
		h := serve(t, b)
		a := connect(t, network("a", false, "secret"), h.Peer)
		await(t, a, h.Peer, "")

		h.stalled.Lock()
		if _, err := a.Call(h.Peer, Reports, nil, 20*time.Millisecond); !errors.Is(err, ErrNoAnswer) {
			t.Errorf("a call to a stalled peer: %v", err)
		}
		if _, err := a.Call(h.Peer, Reports, nil, patient); !errors.Is(err, ErrUnreachable) {
			t.Errorf("the call after it: %v", err)
		}
		if reconnect {
			await(t, a, h.Peer, "i/o timeout") // the silent connection has been given up
		}
		h.stalled.Unlock()
		<-ran
		if await(t, a, h.Peer, ""); runs.Load() != 1 {
			t.Errorf("the handler ran %d times", runs.Load())
		}
	}
}

func TestACallOnALostConnectionMayHaveRun(t *testing.T) {
	var runs atomic.Int32
	b := network("b", false, "secret")
	h := serve(t, b)
	b.Handle(Reports, func(string, []byte, []byte) ([]byte, error) { runs.Add(1); h.dropConnections(); return nil, nil })
	h.network.Store(b) // orders the handler before any call, which the race detector cannot see a socket do
	a := connect(t, network("a", false, "secret"), h.Peer)
	_, err := a.Call(h.Peer, Reports, nil, patient)
	if await(t, a, h.Peer, ""); !errors.Is(err, ErrNoAnswer) || runs.Load() != 1 {
		t.Errorf("error %v after %d runs", err, runs.Load())
	}
}

func TestARestartedPeerIsToldApart(t *testing.T) {
	h := serve(t, network("b", false, "secret"))
	anyone := Peer{Addr: h.Addr}
	a := connect(t, connect(t, network("a", false, "secret"), h.Peer), anyone)
	await(t, a, h.Peer, "")
	h.network.Store(network("c", false, "secret"))
	h.dropConnections()
	await(t, a, h.Peer, "it has restarted")
	await(t, a, anyone, "")
	a.Disconnect(anyone)
	await(t, a, anyone, ErrUnreachable.Error())
}

func FuzzFrame(f *testing.F) {
	f.Add(appendFrame(nil, frame{7, Offers, []byte("body")}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got frame
		if got.read(bufio.NewReader(bytes.NewReader(data)), maxGreeting) == nil && !bytes.HasPrefix(data, appendFrame(nil, got)) {
			t.Fatalf("read %+v", got)
		}
	})
}

// failingConn cuts a write short once it is told to, and notes any use after that.
type failingConn struct {
	net.Conn
	failing, failed, misused atomic.Bool
}

func (c *failingConn) Write(p []byte) (int, error) {
	if !c.failing.Load() {
		return c.Conn.Write(p)
	}
	if c.failed.Swap(true) {
		c.misused.Store(true)
	}
	n, _ := c.Conn.Write(p[:len(p)/2])
	return n, errors.New("no room")
}

func (c *failingConn) Close() error {
	c.misused.Store(true)
	return c.Conn.Close()
}

// The server's Close reads and discards, so it must not run beside the link's
// reader. And whatever followed half an answer would be taken for its other half.
func TestAFailedWriteEndsServing(t *testing.T) {
	owner, served := network("owner", false, "s"), make(chan *failingConn, 8)
	var conns sync.Map
	owner.Handle(Commands, func(_ string, request, response []byte) ([]byte, error) {
		for conn := range conns.Range {
			conn.(*failingConn).failing.Store(true)
		}
		return append(response, request...), nil
	})
	peer := Peer{"owner", listen(t, func(plain net.Conn) {
		conn := &failingConn{Conn: plain}
		conns.Store(conn, nil)
		answerCommand(conn, "+OK\r\n")
		_ = owner.Serve(conn)
		select {
		case served <- conn:
		default:
		}
	})}
	caller := connect(t, network("caller", false, "s"), peer)
	if reply, err := caller.Call(peer, Commands, []byte("a request that is echoed"), patient); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", reply, err)
	}
	for conn := range served {
		if conn.misused.Load() {
			t.Error("a connection was closed or written to after a write had failed")
		}
		if conn.failed.Load() {
			break
		}
	}
}
