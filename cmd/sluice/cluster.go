package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/server"
)

const (
	defaultPort  = 6379
	gossipOffset = 10000
)

// joinCluster returns nil for a node on its own.
func (o *options) joinCluster(listening netip.AddrPort, config *server.Config) (*cluster.Cluster, error) {
	if !o.cluster {
		return nil, nil
	}
	options, err := o.clusterOptions(listening, config)
	if err != nil {
		return nil, err
	}
	if config.Disk != nil {
		options.Dir, options.Save = o.dir, config.Disk.Sync
	}
	return cluster.Join(options)
}

// clusterOptions checks the flags of a cluster node that listens at an address.
func (o *options) clusterOptions(listening netip.AddrPort, config *server.Config) (c cluster.Options, err error) {
	c = cluster.Options{Region: o.region, Keyspace: config.Keyspace, Now: config.Now, Log: config.Log}
	if c.Addr, err = o.advertised(listening); err != nil {
		return c, err
	}
	port := int(o.clusterPort)
	if port == 0 {
		if port = int(listening.Port()) + gossipOffset; port > math.MaxUint16 {
			return c, usagef("--port + %d is not a port; set --cluster-port", gossipOffset)
		}
	}
	c.GossipBind = netip.AddrPortFrom(listening.Addr(), uint16(port))
	for _, seed := range o.join {
		if seed = strings.TrimSpace(seed); seed != "" {
			c.Seeds = append(c.Seeds, withPort(seed, defaultPort))
		}
	}
	if c.Addr.Addr().IsLoopback() && slices.ContainsFunc(c.Seeds, isRemote) {
		return c, usagef("--join names a node that is not on loopback, and so could not reach this one at %s; set --bind", c.Addr)
	}
	if c.Secrets, err = o.clusterSecrets(listening, config); err != nil {
		return c, err
	}
	if config.TLS != nil {
		c.Certificate = func() *tls.Certificate {
			current, _ := config.TLS.GetConfigForClient(nil) // ours never fails
			return &current.Certificates[0]
		}
	}
	return c, nil
}

func (o *options) clusterSecrets(listening netip.AddrPort, config *server.Config) (func() []string, error) {
	secrets, err := secretSource(config.Log, "cluster-secret", o.clusterSecret, o.clusterSecretFile, link.MaxSecrets)
	switch {
	case secrets != nil || err != nil:
		return secrets, err
	case !listening.Addr().IsLoopback() || config.Passwords != nil:
		// A peer needs no password, so the secret is what keeps strangers out.
		return nil, usagef("a cluster needs --cluster-secret-file (or --cluster-secret), the same on every node, unless it is on loopback with no password")
	}
	return func() []string { return []string{""} }, nil
}

// isRemote reports whether a seed has addresses, and none on loopback. A name
// that does not resolve yet is for gossip to retry.
func isRemote(seed string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	host, _, _ := net.SplitHostPort(seed)
	ips, _ := net.DefaultResolver.LookupIP(ctx, "ip", host)
	return len(ips) > 0 && !slices.ContainsFunc(ips, func(ip net.IP) bool { return ip.IsLoopback() || ip.IsUnspecified() })
}

// withPort adds a port to an address that has none.
func withPort(address string, port uint16) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), strconv.Itoa(int(port)))
}

// advertised returns the address at which others reach this node.
func (o *options) advertised(listening netip.AddrPort) (netip.AddrPort, error) {
	if o.advertise != "" {
		address, err := net.ResolveTCPAddr("tcp", withPort(o.advertise, listening.Port()))
		if err == nil && (address.IP == nil || address.IP.IsUnspecified()) {
			err = errors.New("it must name one host")
		}
		if err != nil {
			return listening, usagef("--advertise: %w", err)
		}
		return plain(address), nil
	}
	if !listening.Addr().IsUnspecified() {
		return listening, nil
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return listening, fmt.Errorf("cannot list this machine's addresses; set --advertise: %w", err)
	}
	var best netip.Addr
	for _, address := range addresses {
		prefix, _ := netip.ParsePrefix(address.String())
		if ip := prefix.Addr(); ip.IsGlobalUnicast() && (!best.IsValid() || ip.Is4() && !best.Is4()) {
			best = ip
		}
	}
	if !best.IsValid() {
		return listening, usagef("this machine has no address that others can reach; set --advertise")
	}
	return netip.AddrPortFrom(best, listening.Port()), nil
}

func plain(address *net.TCPAddr) netip.AddrPort {
	return netip.AddrPortFrom(address.AddrPort().Addr().Unmap(), address.AddrPort().Port())
}
