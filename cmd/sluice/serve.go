package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"

	"github.com/sluice/sluice/internal/clock"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/override"
	"github.com/sluice/sluice/shard"
	"github.com/sluice/sluice/shard/disk"
)

func serve(ctx context.Context, o *options) (err error) {
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE) // a lost terminal or log reader must not stop the limiter
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(shard.GCPercent)
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: o.logLevel}))
	config := server.Config{
		Keyspace:   shard.New(o.maxMemory),
		Now:        clock.New().Now,
		Log:        log,
		Version:    version(),
		MaxClients: min(o.maxClients, spareDescriptors()),
	}
	if config.Passwords, err = o.passwords(log); err != nil {
		return err
	}
	if config.TLS, err = o.tlsConfig(log); err != nil {
		return err
	}
	// Listening comes before loading, so that clients wait rather than fail.
	listener, err := o.listen(config.Passwords != nil)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // Serve has, unless starting failed
	address := listener.Addr().(*net.TCPAddr)

	site, url, err := o.startHTTP(address, &config)
	if err != nil {
		return err
	}
	if site != nil {
		defer site.Close()
		context.AfterFunc(ctx, site.Drain)
	}

	if config.Disk, err = o.openDisk(config); err != nil {
		return err
	}
	if config.Disk != nil {
		defer func() {
			if cause := config.Disk.Close(); cause != nil {
				err = errors.Join(err, fmt.Errorf("the latest counts were not saved: %w", cause))
			}
		}()
	}
	if config.Policy, err = o.openPolicy(ctx, log); err != nil {
		return err
	}
	if config.Overrides, err = o.openOverrides(&config); err != nil {
		return err
	}
	if config.Cluster, err = o.joinCluster(plain(address), &config); err != nil {
		return err
	}
	config.Regions = o.openRegions(&config)
	if node := config.Cluster; node != nil {
		defer node.Close()
		ctx = after(ctx, node.Leave) // it goes on answering while it hands its shards over
	}
	if config.Overrides != nil {
		defer config.Overrides.Keep(config.Cluster)()
	}
	s := server.New(config)
	if site != nil {
		site.Attach(s)
		defer site.Close() // its last checks need the cluster and the disk
	}

	log.Info("Sluice is ready", "version", config.Version, "address", address, "http", url, "keys", keyCount(config.Keyspace),
		"persist", o.persist, "maxmemory", o.maxMemory, "try", example(address, config))
	if o.onReady != nil {
		o.onReady(address, url)
	}
	s.Serve(ctx, listener)
	log.Info("Sluice is stopping")
	return nil
}

// after returns a context that ends once ctx has, and then do has returned.
func after(ctx context.Context, do func()) context.Context {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() {
		defer cancel()
		do()
	})
	return later
}

// statePath returns where a small file of the server's is kept, or "" if nothing is.
func (o *options) statePath(name string) string {
	if o.persist == "off" {
		return ""
	}
	return filepath.Join(o.dir, name)
}

// openPolicy returns nil if there is none.
func (o *options) openPolicy(ctx context.Context, log *slog.Logger) (*policy.File, error) {
	if o.policy == "" {
		return nil, nil
	}
	file, err := policy.Open(o.policy, o.statePath("policy.yaml.last-good"), log)
	if err != nil {
		return nil, fmt.Errorf("--policy: %w", err)
	}
	go file.Watch(ctx)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			_ = file.Reload() // it logs a failure
		}
	}()
	return file, nil
}

// openOverrides returns nil if there is no policy.
func (o *options) openOverrides(config *server.Config) (*override.Set, error) {
	if config.Policy == nil {
		return nil, nil
	}
	return override.Open(override.Config{Path: o.statePath("overrides"), Now: config.Now, Log: config.Log})
}

func (o *options) listen(hasPassword bool) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(o.bind, strconv.Itoa(int(o.port))))
	if err != nil {
		return nil, usagef("--bind: %w", err)
	}
	if err := o.checkExposure("--bind", o.bind, address, hasPassword); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --port or --bind", err)
	}
	return listener, nil
}

// checkExposure refuses to serve other machines without a password, unless asked to.
func (o *options) checkExposure(flag, value string, address *net.TCPAddr, hasPassword bool) error {
	if address.IP.IsLoopback() || hasPassword || o.noPassword {
		return nil
	}
	return usagef("%s %q lets other machines read and change limits. Set --password-file (or --password), or pass --no-password if the network is trusted", flag, value)
}

// openDisk returns nil if nothing is to be saved.
func (o *options) openDisk(config server.Config) (*disk.Store, error) {
	if o.persist == "off" {
		return nil, nil
	}
	mode := disk.EverySecond
	if o.persist == disk.Always.String() {
		mode = disk.Always
	}
	store, err := disk.Open(disk.Config{Dir: o.dir, Mode: mode, Keyspace: config.Keyspace, Now: config.Now, Log: config.Log})
	if err != nil {
		return nil, fmt.Errorf("--dir: %w", err)
	}
	return store, nil
}

func keyCount(keyspace *shard.Keyspace) (keys int64) {
	for db := range uint8(shard.Databases) {
		keys += keyspace.Size(db)
	}
	return keys
}

// example returns a command that reaches this server.
func example(address *net.TCPAddr, config server.Config) string {
	command := "redis-cli"
	if !address.IP.IsUnspecified() && address.IP.String() != "127.0.0.1" {
		command += " -h " + address.IP.String()
	}
	if address.Port != defaultPort {
		command += " -p " + strconv.Itoa(address.Port)
	}
	if config.TLS != nil {
		command += " --tls"
	}
	if config.Passwords != nil {
		command += " --askpass"
	}
	return command + " CL.THROTTLE user123 15 30 60"
}
