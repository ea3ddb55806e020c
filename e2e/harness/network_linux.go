package harness

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// Network is hosts on one switch, with no route out. Each is a nameless network
// namespace, so the machine's own network is untouched and nothing is left behind.
type Network struct {
	// Switch is a host too, which probes and clients can connect from.
	Switch *Host
	hosts  int
	t      testing.TB
}

// NewNetwork needs root. Without it the test is skipped, or with CI set it fails.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	n := &Network{t: t}
	n.Switch = n.newHost(254)
	n.run(n.Switch, "ip link add name switch up type bridge")
	n.run(n.Switch, "ip address add %s/24 dev switch", n.Switch.IP)
	return n
}

// AddHost plugs in a host with an address of its own.
func (n *Network) AddHost() *Host {
	n.t.Helper()
	n.hosts++
	h := n.newHost(n.hosts)
	var thread int
	_ = h.Within(func() error { thread = syscall.Gettid(); return nil })
	n.run(n.Switch, "ip link add name port%d up master switch type veth peer name cable netns %d", n.hosts, thread)
	n.run(h, "ip address add %s/24 dev cable", h.IP)
	n.run(h, "ip link set dev cable up")
	return h
}

// newHost gives a thread to the namespace for as long as the test runs.
func (n *Network) newHost(number int) *Host {
	n.t.Helper()
	calls, results := make(chan func() error), make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that no other goroutine finds itself there
		for call := range calls {
			results <- call()
		}
		select {} // were the thread to end, so would every server that was forked from it
	}()
	n.t.Cleanup(func() { close(calls) })
	h := &Host{IP: fmt.Sprint("192.0.2.", number), Within: func(do func() error) error {
		calls <- do
		return <-results
	}}
	err := h.Within(func() error { return syscall.Unshare(syscall.CLONE_NEWNET) })
	if errors.Is(err, os.ErrPermission) && os.Getenv("CI") == "" {
		n.t.Skip("making a network namespace needs root")
	}
	if err != nil {
		n.t.Fatalf("making a network namespace: %v", err)
	}
	n.run(h, "ip link set dev lo up")
	return h
}

// Cut makes the hosts drop every packet as it arrives, so that no sender is told.
func (n *Network) Cut(hosts ...*Host) {
	n.t.Helper()
	for _, h := range hosts {
		n.run(h, `nft table ip cut { chain input { type filter hook input priority 0; iifname "cable" drop; }; }`)
	}
}

// Mend undoes Cut.
func (n *Network) Mend(hosts ...*Host) {
	n.t.Helper()
	for _, h := range hosts {
		n.run(h, "nft delete table ip cut")
	}
}

func (n *Network) run(h *Host, format string, args ...any) {
	n.t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	cmd := Command(n.t, words[0], words[1:]...)
	if err := h.Within(func() error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
		return nil
	}); err != nil {
		n.t.Fatal(err)
	}
}
