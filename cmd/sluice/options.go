package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cluster/region"
)

const usage = `Sluice is a rate-limiter server that speaks the Redis protocol.

Usage:
  sluice [flags]                      serve
  sluice demo                         serve made-up traffic, to see the console
  sluice status [ADDRESS]             print the nodes and their health
  sluice sidecar [flags]              decide beside a gateway, and ride out outages
  sluice copy FROM TO [--match GLOB]  copy live counters from or to Redis
  sluice policy check|explain FILE    validate a policy file, or try a request on it
  sluice override set|list|remove     give one key another limit, at once

Try it:
  sluice &
  redis-cli CL.THROTTLE user123 15 30 60

Flags:
%s
Each flag can also be set in the environment: --password-file is SLUICE_PASSWORD_FILE.
`

type options struct {
	bind       string
	port       uint16
	http       string
	maxClients int
	dir        string
	persist    string
	maxMemory  int64
	logLevel   slog.Level
	version    bool

	password, passwordFile string
	noPassword             bool
	tlsCert, tlsKey, tlsCA string

	policy string

	// onReady, if set, is told where clients and HTTP are served.
	onReady func(clients *net.TCPAddr, url string)

	cluster                          bool
	join                             []string
	clusterPort                      uint16
	advertise                        string
	clusterSecret, clusterSecretFile string

	region  string
	regions []region.Remote
}

func parseOptions(args []string, getenv func(string) string) (*options, error) {
	o := new(options)
	flags := newFlags("sluice", usage)
	flags.StringVar(&o.bind, "bind", "127.0.0.1", "`address` to listen on")
	flags.Uint16Var(&o.port, "port", defaultPort, "`port` to listen on")
	flags.StringVar(&o.http, "http", "", "`host:port` for the console, metrics, health and HTTP checks, or off (default loopback, --port + 3000)")
	flags.StringVar(&o.dir, "dir", "sluice-data", "`directory` where counts are kept")
	flags.StringVar(&o.persist, "persist", "everysec", "`when` counts are saved: off, everysec or always")
	maxMemory := flags.String("maxmemory", "", "`size` at which new keys are refused, such as 512mb; 0 for none (default half of the memory)")
	flags.IntVar(&o.maxClients, "maxclients", 65536, "`number` of connections allowed at once")
	flags.StringVar(&o.password, "password", "", "`secret` that clients must give; other users can see flags, so prefer a file")
	flags.StringVar(&o.passwordFile, "password-file", "", "`file` of accepted passwords, one on each line; reloaded when it changes")
	flags.BoolVar(&o.noPassword, "no-password", false, "serve a trusted network without a password")
	flags.StringVar(&o.tlsCert, "tls-cert", "", "certificate `file` (PEM), which turns TLS on; reloaded when it changes")
	flags.StringVar(&o.tlsKey, "tls-key", "", "private key `file` (PEM)")
	flags.StringVar(&o.tlsCA, "tls-ca", "", "CA `file` (PEM): clients must show a certificate that it signed")
	flags.StringVar(&o.policy, "policy", "", "policy `file` for RL.CHECK; reloaded when it changes")
	flags.BoolVar(&o.cluster, "cluster", false, "run as a cluster node")
	flags.StringSliceVar(&o.join, "join", nil, "client `addresses` of any members, comma-separated; implies --cluster")
	flags.Uint16Var(&o.clusterPort, "cluster-port", 0, "`port` for gossip, TCP and UDP (default --port + 10000)")
	flags.StringVar(&o.advertise, "advertise", "", "`address` at which others reach this node (default --bind, or a routable one)")
	flags.StringVar(&o.clusterSecret, "cluster-secret", "", "`secret` that nodes share; prefer a file")
	flags.StringVar(&o.clusterSecretFile, "cluster-secret-file", "", "`file` of cluster secrets, one on each line; reloaded when it changes")
	flags.StringVar(&o.region, "region", "", "`name` of this cluster's region; implies --cluster")
	regions := flags.StringSlice("regions", nil, "`list` of the regions that share global limits, as eu=HOST,HOST,ap=HOST:PORT")
	flags.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	flags.BoolVar(&o.version, "version", false, "print the version")

	if err := parseFlags(flags, args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, usagef("unknown command %q; see sluice --help", flags.Arg(0))
	}
	if err := readEnvironment(flags, getenv); err != nil {
		return nil, err
	}
	var err error
	if o.maxMemory, err = parseMaxMemory(*maxMemory); err != nil {
		return nil, err
	}
	if o.regions, err = parseRegions(o.region, *regions); err != nil {
		return nil, err
	}
	o.persist, o.cluster = strings.ToLower(o.persist), o.cluster || len(o.join) > 0 || o.region != ""
	return o, o.check()
}

// newFlags takes a help text with a %s where the flags are listed.
func newFlags(command, help string) *pflag.FlagSet {
	flags := pflag.NewFlagSet(command, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() { fmt.Printf(help, flags.FlagUsages()) }
	return flags
}

func parseFlags(flags *pflag.FlagSet, args []string) error {
	err := flags.Parse(args)
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		return usagef("%w; see %s --help", err, flags.Name())
	}
	return err
}

// readEnvironment sets the flags that the command line did not.
func readEnvironment(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "SLUICE_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value := getenv(name)
		// Kubernetes sets SLUICE_PORT=tcp://... for a Service named sluice, and
		// images often set SLUICE_VERSION.
		injected := f.Name == "port" && strings.HasPrefix(value, "tcp://") || f.Name == "version"
		if f.Changed || value == "" || injected {
			return
		}
		if cause := f.Value.Set(value); cause != nil {
			err = usagef("%s: %w", name, cause)
		}
	})
	return err
}

func parseMaxMemory(text string) (int64, error) {
	if text == "" {
		ram, err := memlimit.FromSystem()
		if err != nil {
			return 0, fmt.Errorf("cannot tell how much memory there is; set --maxmemory: %w", err)
		}
		if limit, err := memlimit.FromCgroup(); err == nil {
			ram = min(ram, limit)
		}
		return int64(ram / 2), nil
	}
	size, err := units.RAMInBytes(strings.TrimSpace(text))
	if err != nil || size < 0 {
		return 0, usagef("--maxmemory %q is not a size such as 512mb or 2GiB", text)
	}
	if 0 < size && size < units.MiB {
		return 0, usagef("--maxmemory %s is under 1mb; a plain number is bytes", text)
	}
	return size, nil
}

func (o *options) check() error {
	hasPassword := o.password != "" || o.passwordFile != ""
	switch {
	case o.persist != "off" && o.persist != "everysec" && o.persist != "always":
		return usagef("--persist must be off, everysec or always, not %q", o.persist)
	case o.maxClients < 1:
		return usagef("--maxclients must be at least 1")
	case o.password != "" && o.passwordFile != "":
		return usagef("give --password or --password-file, not both")
	case o.noPassword && hasPassword:
		return usagef("--no-password contradicts the password that is set")
	case (o.tlsCert == "") != (o.tlsKey == "") || o.tlsCA != "" && o.tlsCert == "":
		return usagef("TLS needs both --tls-cert and --tls-key")
	}
	return nil
}
