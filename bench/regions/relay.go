package regions

import (
	"bytes"
	"context"
	"net"
	"sync/atomic"
	"time"
)

// ocean is what lies between the regions. It delays every byte. While it is cut
// it refuses new connections and holds back what the open ones send, which then
// arrives late.
type ocean struct {
	delay time.Duration
	cut   atomic.Bool
}

// relay is a loopback address at which a node is reached across the ocean.
type relay struct {
	addr   string
	target atomic.Pointer[string]
}

// newRelay listens until the context ends.
func (o *ocean) newRelay(ctx context.Context) (*relay, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	r := &relay{addr: listener.Addr().String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go o.connect(ctx, near, r.target.Load())
		}
	}()
	return r, nil
}

func (o *ocean) connect(ctx context.Context, near net.Conn, target *string) {
	defer func() { _ = near.Close() }()
	if target == nil || o.cut.Load() {
		return
	}
	far, err := net.Dial("tcp4", *target)
	if err != nil {
		return
	}
	defer func() { _ = far.Close() }()
	ended := make(chan struct{}, 2)
	go func() { o.carry(ctx, near, far); ended <- struct{}{} }()
	go func() { o.carry(ctx, far, near); ended <- struct{}{} }()
	select {
	case <-ended:
	case <-ctx.Done():
	}
}

// carry returns once from has closed and all that it sent has been passed on.
func (o *ocean) carry(ctx context.Context, from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 4096)
	go func() {
		defer close(packets)
		for buf := make([]byte, 64<<10); ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			packets <- packet{bytes.Clone(buf[:n]), time.Now().Add(o.delay)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		for o.cut.Load() && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		_, _ = to.Write(p.data) // if it has closed, the other direction ends the connection
	}
}
