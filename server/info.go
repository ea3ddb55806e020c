package server

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/shard"
)

// stats are kept for each connection, so that cores share no counter.
type stats struct{ commands, forwarded counter }

type counter = atomic.Int64

func (s *stats) add(other *stats) {
	s.commands.Add(other.commands.Load())
	s.forwarded.Add(other.forwarded.Load())
}

func newRunID() string {
	var id [20]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}

func info(x *executor) error {
	x.out.Verbatim(x.server.info(x.call.Args[1:]))
	return nil
}

// info returns the sections that were asked for, or all.
func (s *Server) info(asked [][]byte) string {
	wants := func(section string) bool {
		return len(asked) == 0 || slices.ContainsFunc(asked, func(arg []byte) bool {
			return command.Is(arg, strings.ToUpper(section)) ||
				command.Is(arg, "ALL") || command.Is(arg, "DEFAULT") || command.Is(arg, "EVERYTHING")
		})
	}
	var sections []string
	for _, section := range []struct {
		name   string
		fields func() []field
	}{
		{"Server", s.serverInfo},
		{"Clients", s.clientsInfo},
		{"Memory", s.memoryInfo},
		{"Persistence", s.persistenceInfo},
		{"Stats", s.statsInfo},
		{"Replication", func() []field { return []field{{"role", "master"}, {"connected_slaves", "0"}} }},
		{"CPU", cpuInfo},
		{"Commandstats", s.commandsInfo},
		{"Errorstats", s.errorsInfo},
		{"Cluster", s.clusterInfo},
		{"Regions", s.regionsInfo},
		{"Policy", s.policyInfo},
		{"Hotkeys", s.hotInfo},
		{"Keyspace", s.keyspaceInfo},
	} {
		if wants(section.name) {
			sections = append(sections, "# "+section.name+"\r\n"+formatFields(section.fields()))
		}
	}
	return strings.Join(sections, "\r\n")
}

func formatFields(fields []field) string {
	var text strings.Builder
	for _, f := range fields {
		text.WriteString(f.name + ":" + f.value + "\r\n")
	}
	return text.String()
}

func number[N int | int64](name string, n N) field {
	return field{name, strconv.FormatInt(int64(n), 10)}
}

func (s *Server) serverInfo() []field {
	_, port, _ := net.SplitHostPort(s.address())
	uptime := (s.Now().Mono - s.started.Mono) / int64(time.Second)
	return []field{
		{"redis_version", redisVersion},
		{"sluice_version", s.Version},
		{"redis_mode", s.mode()},
		{"os", runtime.GOOS + " " + runtime.GOARCH},
		number("arch_bits", strconv.IntSize),
		number("process_id", os.Getpid()),
		{"run_id", s.runID},
		{"tcp_port", port},
		number("uptime_in_seconds", uptime),
		number("uptime_in_days", uptime/(24*60*60)),
	}
}

func (s *Server) clientsInfo() []field {
	s.mu.Lock()
	defer s.mu.Unlock()
	return []field{number("connected_clients", len(s.conns)), number("maxclients", s.MaxClients),
		number("gateways", s.fleet.size(s.Now().Mono)), {"blocked_clients", "0"}}
}

func (s *Server) memoryInfo() []field {
	used := s.Keyspace.UsedMemory()
	return slices.Concat([]field{
		number("used_memory", used),
		{"used_memory_human", fmt.Sprintf("%.2fM", float64(used)/(1<<20))},
		number("maxmemory", s.Keyspace.MaxMemory()),
		{"maxmemory_policy", "noeviction"},
		number("memory_full", flag(s.Keyspace.Full())),
		number("mem_clients_normal", s.buffers.used.Load()),
		number("number_of_cached_scripts", s.scripts.Len()),
	}, residentInfo(), s.headroomInfo())
}

func (s *Server) persistenceInfo() []field {
	fields := []field{{"loading", "0"}, {"rdb_bgsave_in_progress", "0"}, number("aof_enabled", flag(s.Disk != nil))}
	if s.Disk == nil {
		return append(fields, field{"persist", "off"})
	}
	status := s.Disk.Status()
	health := []field{{"aof_last_write_status", "ok"}}
	if status.Err != nil {
		health = []field{{"aof_last_write_status", "err"}, {"persist_error", strconv.Quote(status.Err.Error())}}
	}
	return slices.Concat(fields, health, []field{
		{"persist", s.Disk.Mode().String()},
		number("live_bytes", status.LiveBytes),
		number("disk_bytes", status.DiskBytes),
		number("aof_current_size", status.DiskBytes),
		number("aof_rewrite_in_progress", flag(status.Compacting)),
		number("compacting", flag(status.Compacting)),
		number("compactions", status.Compactions),
	})
}

func (s *Server) statsInfo() []field {
	s.mu.Lock()
	defer s.mu.Unlock()
	var total stats
	total.add(&s.stats)
	for _, c := range s.conns {
		total.add(&c.stats)
	}
	return append(s.callsInfo(), []field{
		number("total_connections_received", s.accepted),
		number("rejected_connections", s.rejected),
		number("commands_forwarded", total.forwarded.Load()),
		number("commands_from_peers", s.fromPeers.Load()),
		{"evicted_keys", "0"},
	}...)
}

func (s *Server) keyspaceInfo() (fields []field) {
	for db := range uint8(shard.Databases) {
		if keys := s.Keyspace.Size(db); keys > 0 {
			// An avg_ttl of 0 is how Redis says that it does not know.
			fields = append(fields, field{fmt.Sprintf("db%d", db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", keys, s.Keyspace.Expiring(db))})
		}
	}
	return fields
}
