package server

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
)

// callsInfo is the part of INFO stats that the meter keeps.
func (s *Server) callsInfo() []field {
	var calls, failures int64
	for _, c := range s.meter.Commands() {
		calls, failures = calls+c.Calls, failures+c.Errors
	}
	byCode := s.meter.Errors()
	return []field{
		number("total_commands_processed", calls),
		number("total_error_replies", failures),
		number("oom_replies", byCode["OOM"]),
		number("unavailable_replies", byCode["UNAVAILABLE"]),
	}
}

// commandsInfo has Redis's fields in Redis's order: exporters read them by position.
func (s *Server) commandsInfo() (fields []field) {
	for _, c := range s.meter.Commands() {
		micros := float64(c.Time) / float64(time.Microsecond)
		fields = append(fields, field{"cmdstat_" + c.Name, fmt.Sprintf("calls=%d,usec=%.0f,usec_per_call=%.2f,rejected_calls=0,failed_calls=%d",
			c.Calls, micros, micros/float64(c.Calls), c.Errors)})
	}
	return fields
}

func (s *Server) errorsInfo() (fields []field) {
	byCode := s.meter.Errors()
	for _, code := range slices.Sorted(maps.Keys(byCode)) {
		if byCode[code] > 0 {
			fields = append(fields, field{"errorstat_" + code, "count=" + strconv.FormatInt(byCode[code], 10)})
		}
	}
	return fields
}

// processStat reports false where there is no /proc.
func processStat() (stat procfs.ProcStat, ok bool) {
	self, err := procfs.Self()
	if err == nil {
		stat, err = self.Stat()
	}
	return stat, err == nil
}

func residentInfo() []field {
	if stat, ok := processStat(); ok {
		return []field{number("used_memory_rss", stat.ResidentMemory())}
	}
	return nil
}

func cpuInfo() []field {
	const ticksPerSecond = 100 // Linux's USER_HZ
	stat, ok := processStat()
	if !ok {
		return nil
	}
	return []field{
		{"used_cpu_sys", fmt.Sprintf("%.6f", float64(stat.STime)/ticksPerSecond)},
		{"used_cpu_user", fmt.Sprintf("%.6f", float64(stat.UTime)/ticksPerSecond)},
	}
}

// headroomInfo says how far under its cap this node would be if another were lost.
func (s *Server) headroomInfo() []field {
	if s.Cluster == nil || s.Keyspace.MaxMemory() == 0 {
		return nil
	}
	status := s.Cluster.Status()
	if status.Members < 2 {
		return nil
	}
	return []field{number("memory_headroom", s.Keyspace.MaxMemory()-memoryAfterLoss(s.Keyspace.UsedMemory(), status.CopyBytes, int64(status.Members)))}
}

// memoryAfterLoss supposes that keys are spread evenly, before and after.
func memoryAfterLoss(keys, copies, members int64) int64 {
	if members == 2 {
		copies = 0 // the last node is nobody's standby
	}
	return (keys + copies) * members / (members - 1)
}
