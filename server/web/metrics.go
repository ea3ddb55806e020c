package web

import (
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/internal/nodeinfo"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/meter"
)

const maxScrapes = 16 // at once

// metricsHandler builds its registry at the first scrape, so a server that has none pays nothing.
func metricsHandler() serverHandler {
	var (
		once    sync.Once
		handler http.Handler
	)
	return func(s *server.Server, w http.ResponseWriter, r *http.Request) {
		once.Do(func() {
			registry := prometheus.NewRegistry()
			registry.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
			handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, DisableCompression: true})
		})
		handler.ServeHTTP(w, r)
	}
}

// collector turns one node's reading into metrics.
type collector struct{ *server.Server }

// Describe names nothing in advance: which metrics there are depends on the node.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	reading := c.Reading()
	sink(out).counts(reading.Counts)
	sink(out).info(reading.Info)
	sink(out).add(ready, truth(c.Ready()))
}

type sink chan<- prometheus.Metric

func (out sink) add(m metric, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(m.desc, m.kind, value, labels...)
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (out sink) counts(c *meter.Counts) {
	out.add(requests, float64(c.Requests.Allowed), "allowed")
	out.add(requests, float64(c.Requests.Denied), "denied")
	for _, d := range c.Decisions {
		out.add(decisions, float64(d.Allowed), d.Algorithm, d.Rule, "allowed")
		if !d.Shadow || d.Denied > 0 {
			out.add(decisions, float64(d.Denied), d.Algorithm, d.Rule, "denied")
		}
		if d.Shadow || d.ShadowDenied > 0 {
			out.add(decisions, float64(d.ShadowDenied), d.Algorithm, d.Rule, "shadow_denied")
		}
	}
	for code, n := range c.Errors {
		out.add(errorReplies, float64(n), code)
	}
	for _, command := range c.Commands {
		out.add(commands, float64(command.Calls), command.Name)
		out.add(commandErrors, float64(command.Errors), command.Name)
		buckets, calls := map[float64]uint64{}, uint64(0)
		for i, n := range command.Latency {
			if calls += uint64(n); i < len(meter.Bounds) {
				buckets[meter.Bounds[i].Seconds()] = calls
			}
		}
		out <- prometheus.MustNewConstHistogram(commandDuration.desc, calls, command.Time.Seconds(), buckets, command.Name)
	}
}

func (out sink) info(info nodeinfo.Fields) {
	out.add(build, 1, info["sluice_version"])
	out.add(keys, float64(info.Keys()))
	out.fields(nodeMetrics, info)
	if hash, ok := info["policy_hash"]; ok {
		out.add(policyInfo, 1, hash)
		out.add(policyInForce, truth(info["policy_error"] == ""))
	}
	if info["persist"] != "off" {
		out.add(saving, truth(info["persist_error"] == ""))
	}
	for _, region := range info.Regions() {
		link := info.Parts("region_" + region)
		out.add(regionUp, truth(link["state"] == "up"), region)
		out.fields(regionMetrics, link, region)
	}
}

// fields leaves out the metrics whose field the node does not have.
func (out sink) fields(metrics []fieldMetric, fields nodeinfo.Fields, labels ...string) {
	for _, m := range metrics {
		if value, err := strconv.ParseFloat(fields[m.field], 64); err == nil {
			if strings.HasSuffix(m.field, "_ms") {
				value /= 1000
			}
			out.add(m.metric, value, labels...)
		}
	}
}
