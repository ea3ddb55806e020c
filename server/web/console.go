package web

import (
	"embed"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/meter"
	"github.com/sluice/sluice/shard"
)

//go:embed console
var consoleFiles embed.FS

// contentPolicy lets the page load only its own files, and no string become markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// keysListed is more than the page shows, since it averages several lists.
const keysListed = 20

// monitorRoutes adds the console and the metrics.
func (s *Site) monitorRoutes(mux *http.ServeMux) {
	page := s.forServer(servePage)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		// Another site may link to the page: it holds no data, and cannot be framed.
		if r.Header.Get("Sec-Fetch-Dest") == "document" {
			r.Header.Del("Sec-Fetch-Site")
		}
		page.ServeHTTP(w, r)
	})
	mux.Handle("GET /console/{file...}", s.forServer(serveFile))
	mux.Handle("GET /console/state", s.forServer(serveState))
	mux.Handle("GET /console/rules", s.forServer(serveRules))
	mux.Handle("POST /console/explain", s.forServer(serveExplanation))
	mux.Handle("GET /metrics", s.forServer(metricsHandler()))
}

type serverHandler func(*server.Server, http.ResponseWriter, *http.Request)

// forServer guards a route that other backends do not have.
func (s *Site) forServer(serve serverHandler) http.Handler {
	return s.guard(func(w http.ResponseWriter, r *http.Request) {
		if node, ok := s.backend.(*server.Server); ok {
			w.Header().Set("Content-Security-Policy", contentPolicy)
			serve(node, w, r)
		} else {
			http.NotFound(w, r)
		}
	})
}

func servePage(_ *server.Server, w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, consoleFiles, "console/index.html")
}

func serveFile(_ *server.Server, w http.ResponseWriter, r *http.Request) {
	if r.PathValue("file") == "" {
		http.Redirect(w, r, "..", http.StatusFound)
		return
	}
	http.ServeFileFS(w, r, consoleFiles, "console/"+r.PathValue("file"))
}

// state is running totals. The page works out the rates, so the server keeps nothing for it.
type state struct {
	Nodes   []node    `json:"nodes"` // this one first
	Busiest []hotKey  `json:"busiest"`
	Denied  []hotKey  `json:"denied"`
	Policy  string    `json:"policy"` // its hash
	Bounds  []float64 `json:"bounds"` // of the latency buckets, in seconds
	Access  access    `json:"access"`
}

// access is what a client of this node needs.
type access struct {
	TLS      bool `json:"tls"`
	Password bool `json:"password"`
}

type node struct {
	Address   string        `json:"address"`
	Run       string        `json:"run"`
	UptimeMs  int64         `json:"uptimeMs"`
	Version   string        `json:"version"`
	Faults    []string      `json:"faults"`
	Share     float64       `json:"share"`
	Keys      int64         `json:"keys"`
	Memory    int64         `json:"memory"`
	MaxMemory int64         `json:"maxMemory"`
	Counts    *meter.Counts `json:"counts"`
}

type hotKey struct {
	Name  string `json:"name"`
	Rate  int64  `json:"rate"`
	Split bool   `json:"split"`
}

func serveState(s *server.Server, w http.ResponseWriter, _ *http.Request) {
	readings, hot := s.Readings(), s.HotKeys(keysListed)
	own := readings[0]
	reply := state{Busiest: hotKeys(hot.Busiest), Denied: hotKeys(hot.Denied), Policy: own.Info["policy_hash"]}
	reply.Access = access{s.TLS != nil, s.Passwords != nil}
	for _, bound := range meter.Bounds {
		reply.Bounds = append(reply.Bounds, bound.Seconds())
	}
	for _, r := range readings {
		faults := append([]string{}, r.Info.Faults(len(readings))...)
		if !r.Info.Silent() && r.Info["policy_hash"] != reply.Policy {
			faults = append(faults, "has a different policy from "+own.Address)
		}
		reply.Nodes = append(reply.Nodes, node{
			Address: r.Address, Run: r.Info["run_id"], UptimeMs: r.Uptime.Milliseconds(), Version: r.Info["sluice_version"],
			Faults: faults, Share: float64(r.Info.Shards(shard.Count)) / shard.Count, Keys: r.Info.Keys(),
			Memory: r.Info.Number("used_memory"), MaxMemory: r.Info.Number("maxmemory"), Counts: r.Counts,
		})
	}
	respond(w, http.StatusOK, reply)
}

func hotKeys(keys []server.HotKey) []hotKey {
	listed := make([]hotKey, len(keys))
	for i, key := range keys {
		listed[i] = hotKey{legible(key.Name), key.Rate, key.Split}
	}
	return listed
}

// legible quotes a key that would not show as it is. JSON turns all bytes that are
// not UTF-8 into one character, and the page would add up keys that it cannot tell
// apart; and an invisible character lets one key pass for another.
func legible(key string) string {
	if strings.ContainsFunc(key, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }) {
		return strconv.Quote(key)
	}
	return key
}

type rule struct {
	Name   string   `json:"name"`
	Limit  string   `json:"limit"`
	Per    []string `json:"per,omitempty"`
	Burst  int64    `json:"burst,omitempty"` // if it is not the limit
	Shadow bool     `json:"shadow"`
}

func serveRules(s *server.Server, w http.ResponseWriter, _ *http.Request) {
	var rules []*policy.Rule
	if s.Policy != nil {
		rules = s.Policy.Current().Rules()
	}
	reply := make([]rule, len(rules))
	for i, r := range rules {
		if reply[i] = (rule{Name: r.Name, Limit: r.Rate().String(), Per: r.Per, Shadow: r.Shadow}); r.Limit.Capacity != r.Limit.Count {
			reply[i].Burst = r.Limit.Capacity
		}
	}
	respond(w, http.StatusOK, reply)
}

func serveExplanation(s *server.Server, w http.ResponseWriter, r *http.Request) {
	var args []string
	if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
		fail(w, statusOfUnreadable(err), "the body must be a JSON array of RL.EXPLAIN's arguments: "+err.Error())
		return
	}
	steps, err := s.Explain(args)
	if err == nil {
		respond(w, http.StatusOK, steps)
	} else if message, callers := strings.CutPrefix(err.Error(), "ERR "); callers {
		fail(w, http.StatusBadRequest, message)
	} else {
		fail(w, http.StatusServiceUnavailable, message)
	}
}
