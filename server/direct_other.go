//go:build !linux

package server

import (
	"errors"
	"net"
)

// direct is not usable here: reads go through package net, and every reply is queued.
type direct struct{}

func (*direct) init(net.Conn)    {}
func (*direct) usable() bool     { return false }
func (*direct) write([]byte) int { return 0 }
func (*direct) pump(*conn) error { return errors.ErrUnsupported }
