//go:build !linux

package load

import (
	"errors"
	"net/netip"
	"time"
)

var errNeedsLinux = errors.New("the load generator runs only on Linux")

type (
	poller struct{}
	socket struct{}
)

func ownCPU() (time.Duration, error) { return 0, errNeedsLinux }

func (*poller) open() error                         { return errNeedsLinux }
func (*poller) close()                              {}
func (*poller) dial(netip.AddrPort) (socket, error) { return socket{}, errNeedsLinux }
func (*poller) readable() ([]int, error)            { return nil, errNeedsLinux }
func (socket) read([]byte) (int, error)             { return 0, errNeedsLinux }
func (socket) write([]byte) (int, error)            { return 0, errNeedsLinux }
