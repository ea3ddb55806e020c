package harness

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"testing"
)

// Network is two hosts and the cable between them. Each is a nameless network
// namespace, so the machine's own network is untouched and nothing is left behind.
type Network struct {
	East, West *Host
	t          testing.TB
}

// NewNetwork needs root. Without it the test is skipped, or with CI set it fails.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	n := &Network{East: newHost(t, "192.0.2.1"), West: newHost(t, "192.0.2.2"), t: t}
	var westThread int
	_ = n.West.within(func() error { westThread = syscall.Gettid(); return nil })
	n.run(n.East, "ip", "link", "add", "name", "cable", "type", "veth", "peer", "name", "cable", "netns", strconv.Itoa(westThread))
	for _, h := range []*Host{n.East, n.West} {
		n.run(h, "ip", "address", "add", h.ip+"/24", "dev", "cable")
		n.run(h, "ip", "link", "set", "dev", "cable", "up")
		n.run(h, "ip", "link", "set", "dev", "lo", "up")
	}
	return n
}

// newHost gives a thread to the namespace for as long as the test runs.
func newHost(t testing.TB, ip string) *Host {
	t.Helper()
	calls, results := make(chan func() error), make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with the goroutine
		for call := range calls {
			results <- call()
		}
		select {} // were the thread to end, so would every server that was forked from it
	}()
	t.Cleanup(func() { close(calls) })
	h := &Host{ip: ip, within: func(do func() error) error {
		calls <- do
		return <-results
	}}
	err := h.within(func() error { return syscall.Unshare(syscall.CLONE_NEWNET) })
	if errors.Is(err, os.ErrPermission) && os.Getenv("CI") == "" {
		t.Skip("making a network namespace needs root")
	}
	if err != nil {
		t.Fatalf("making a network namespace: %v", err)
	}
	return h
}

// Cut drops every packet as it arrives, so that no sender is told.
func (n *Network) Cut() {
	n.t.Helper()
	n.nft(`table ip cut { chain input { type filter hook input priority 0; iifname "cable" drop; }; }`)
}

// Mend undoes Cut.
func (n *Network) Mend() {
	n.t.Helper()
	n.nft("delete table ip cut")
}

func (n *Network) nft(command string) {
	n.t.Helper()
	n.run(n.East, "nft", command)
	n.run(n.West, "nft", command)
}

func (n *Network) run(h *Host, program string, args ...string) {
	n.t.Helper()
	cmd := Command(n.t, program, args...)
	if err := h.within(func() error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
		return nil
	}); err != nil {
		n.t.Fatal(err)
	}
}
