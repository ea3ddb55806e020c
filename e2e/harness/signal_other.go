//go:build !linux

package harness

import "os"

func send(p *os.Process, signal os.Signal) error { return p.Signal(signal) }
