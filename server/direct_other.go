//go:build !unix

package server

import "net"

// direct cannot write without waiting here, so every reply is queued.
type direct struct{}

func (*direct) init(net.Conn)    {}
func (*direct) write([]byte) int { return 0 }
