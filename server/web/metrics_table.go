package web

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// docs/monitoring.md lists these for users, and a test keeps the two in step.

type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// define makes a counter if the name ends in _total, and otherwise a gauge.
func define(name, help string, labels ...string) metric {
	m := metric{prometheus.NewDesc("sluice_"+name, help, labels, nil), prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		m.kind = prometheus.CounterValue
	}
	return m
}

var (
	requests        = define("requests_total", "Checks answered, each once however many limits it had.", "result")
	decisions       = define("decisions_total", "Verdicts of single limits. The rule is empty for a limit that a command gave.", "algorithm", "rule", "result")
	commands        = define("commands_total", "Commands from clients.", "command")
	commandErrors   = define("command_errors_total", "Commands from clients that got an error.", "command")
	commandDuration = define("command_duration_seconds", "Time to run a command, with any wait for other nodes. Estimated from a sample.", "command")
	errorReplies    = define("error_replies_total", "Error replies. OOM is a refusal at the memory cap.", "code")

	build         = define("build_info", "Always 1.", "version")
	ready         = define("ready", "Whether the node has joined, is not leaving, and knows an owner for every shard.")
	keys          = define("keys", "Keys that this node serves.")
	policyInfo    = define("policy_info", "Always 1. Nodes with the same rules have the same hash.", "hash")
	policyInForce = define("policy_ok", "Whether the policy file as it stands is in force.")
	saving        = define("persist_ok", "Whether the latest write to disk succeeded.")
	regionUp      = define("region_up", "Whether another region can be reached.", "region")
)

// fieldMetric is a number in INFO. One in milliseconds becomes seconds.
type fieldMetric struct {
	field string
	metric
}

var nodeMetrics = []fieldMetric{
	{"used_memory", define("memory_used_bytes", "Memory that keys take up.")},
	{"maxmemory", define("memory_max_bytes", "The cap at which new keys are refused, or 0.")},
	{"memory_headroom", define("memory_headroom_bytes", "How far under its cap this node would be after the loss of another.")},

	{"connected_clients", define("connections", "Open connections.")},
	{"maxclients", define("connections_max", "The most connections at once.")},
	{"total_connections_received", define("connections_accepted_total", "Connections accepted.")},
	{"rejected_connections", define("connections_rejected_total", "Connections refused at the limit.")},
	{"gateways", define("gateways", "Live gateways that report to this node.")},

	{"cluster_members", define("cluster_members", "Members that this node knows, itself included.")},
	{"cluster_members_unreachable", define("cluster_members_unreachable", "Members whose last exchange failed.")},
	{"commands_forwarded", define("forwarded_total", "Commands sent to other nodes.")},
	{"commands_from_peers", define("from_peers_total", "Commands run for other nodes.")},
	{"shards", define("shards", "Shards that this node serves, out of 1024.")},
	{"shards_without_standby", define("shards_without_standby", "Shards served here that have no current standby.")},
	{"shards_handed_off", define("shards_handed_off_total", "Shards handed to another node.")},
	{"shards_promoted", define("shards_promoted_total", "Shards taken over from a lost node.")},
	{"shards_merged", define("shards_merged_total", "Shards merged with a copy that had diverged.")},
	{"standby_bytes", define("standby_bytes", "Memory for copies of other nodes' shards.")},
	{"standby_lag_ms", define("standby_lag_seconds", "Age of the oldest change that a standby may lack.")},

	{"hot_keys", define("hot_keys", "Keys that this node decides without their owner.")},
	{"local_admissions", define("lease_admissions_total", "Calls that this node admitted from a lease.")},
	{"local_denials", define("cached_denials_total", "Calls that this node denied from its cache.")},
	{"leases_granted", define("leases_granted_total", "Leases granted on this node's keys.")},
	{"gateway_admissions", define("gateway_admissions_total", "Calls that gateways report having admitted by themselves.")},
	{"gateway_denials", define("gateway_denials_total", "Calls that gateways report having denied by themselves.")},

	{"policy_rules", define("policy_rules", "Rules in force.")},
	{"policy_overrides", define("policy_overrides", "Overrides in force.")},
	{"policy_reloads", define("policy_reloads_total", "Changes to the policy file that were taken.")},
	{"policy_reload_failures", define("policy_reload_failures_total", "Changes to the policy file that were refused.")},

	{"disk_bytes", define("persist_disk_bytes", "Size of the data files.")},
	{"live_bytes", define("persist_live_bytes", "Size that the data files would have after a compaction.")},
	{"compactions", define("persist_compactions_total", "Compactions of the data files.")},
}

var regionMetrics = []fieldMetric{
	{"lag_ms", define("region_lag_seconds", "Age of the oldest usage that another region may lack.", "region")},
}
