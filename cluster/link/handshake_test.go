package link

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"
)

// playback is a peer that says the same whatever it is told.
type playback struct {
	net.Conn
	says  io.Reader
	heard bytes.Buffer
}

func (p *playback) Read(b []byte) (int, error)  { return p.says.Read(b) }
func (p *playback) Write(b []byte) (int, error) { return p.heard.Write(b) }
func (p *playback) SetDeadline(time.Time) error { return nil }

// Nothing that was fixed in advance passes, not even a recording of a node that
// knew the secret, since each proof covers a fresh challenge.
func FuzzHandshake(f *testing.F) {
	secrets := []string{"old", "new"}
	recorder := new(playback)
	earlier := newHandshake(recorder, secrets)
	recorder.says = &recorder.heard
	earlier.challenge(true)
	greeting := appendFrame(nil, frame{body: earlier.transcript[:len(earlier.transcript)/2]})
	earlier.prove("dialer", Identity{"a", "a:1", "eu"})
	recording := append(greeting, recorder.heard.Bytes()...)
	if found := earlier.verify("dialer"); earlier.finish() != nil || found.Name != "a" {
		f.Fatalf("the recording does not pass in its own session: %v", earlier.err)
	}
	f.Add(recording)
	f.Fuzz(func(t *testing.T, data []byte) {
		h := newHandshake(&playback{says: bytes.NewReader(data)}, secrets)
		h.challenge(false)
		if found := h.verify("dialer"); h.finish() == nil {
			t.Fatalf("%+v was let in", found)
		}
	})
}
