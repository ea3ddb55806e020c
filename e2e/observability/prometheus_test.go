package observability

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const password = "s3cret"

func httpAddr(s *harness.Server) string { return "127.0.0.1:" + strconv.Itoa(s.Port+3000) }

// get returns "" unless the status is 200.
func get(address string) string {
	response, err := http.Get(address)
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(harness.Path(path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := harness.Command(t, program(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if output, status := harness.Run(t, cmd); status != 0 {
		t.Errorf("promtool %s:\n%s", args, output)
	}
}

// prometheus is the URL of one that runs the shipped configuration against a node.
type prometheus string

func startPrometheus(t *testing.T, target string) prometheus {
	dir, address := t.TempDir(), "127.0.0.1:"+strconv.Itoa(harness.ReservePort(t))
	config := strings.NewReplacer(
		"127.0.0.1:9379", target, "15s", "200ms", "[alerts.yml]", "["+harness.Path("deploy/prometheus/alerts.yml")+"]",
		"# authorization", "authorization", "#   credentials_file: /etc/prometheus/", "  credentials_file: ",
	).Replace(read(t, "deploy/prometheus/prometheus.yml"))
	for name, text := range map[string]string{"prometheus.yml": config, "sluice-password": password} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var log strings.Builder
	cmd := harness.Command(t, program(t, "prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	cmd.Dir, cmd.Stderr = dir, &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // the test's end has killed it
			t.Log(log.String())
		}
	})
	return prometheus("http://" + address)
}

// query returns the value of each series, and reports whether Prometheus took the expression.
func (p prometheus) query(expression string) (values []string, ok bool) {
	var reply struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	err := json.Unmarshal([]byte(get(string(p)+"/api/v1/query?query="+url.QueryEscape(expression))), &reply)
	for _, series := range reply.Data.Result {
		values = append(values, series.Value[1].(string))
	}
	return values, err == nil
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read(t, "deploy/grafana/sluice.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$job", "sluice", "$instance", ".*", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

func TestPrometheusScrapesANode(t *testing.T) {
	t.Parallel()
	// A node with a policy, a disk, a peer and another region has every metric.
	flags := []string{
		"--password", password, "--policy", harness.Path("examples/policy.yaml"), "--cluster-secret", strings.Repeat(password, 6),
		"--region", "us", "--regions", "eu=127.0.0.1:" + strconv.Itoa(harness.ReservePort(t)),
	}
	node := harness.Sluice(t, append(flags, "--cluster")...)
	p := startPrometheus(t, httpAddr(node))
	harness.Sluice(t, append(flags, "--join", node.Addr)...)
	c := node.Client()
	c.Expect("+OK", "AUTH", password)
	harness.Await(t, "two members", func() bool { return c.Info("cluster_members") == "2" && c.Info("cluster_ready") == "1" })
	for range 5 {
		c.Do("CL.THROTTLE", "private-key", "1", "1", "3600")
		c.Do("RL.CHECK", "layer=app", "plan=free", "route=/export/csv", "api_key=private-key")
	}
	harness.Await(t, "Prometheus to see the denials", func() bool {
		time.Sleep(100 * time.Millisecond)
		values, _ := p.query(`sluice_decisions_total{rule="export",result="denied"}`)
		return len(values) == 1 && values[0] == "2"
	})

	if get("http://"+httpAddr(node)+"/metrics") != "" {
		t.Error("the metrics need no password")
	}
	metrics := get("http://default:" + password + "@" + httpAddr(node) + "/metrics")
	promtool(t, metrics, "check", "metrics")
	if strings.Contains(metrics, "private-key") {
		t.Error("a label holds a key")
	}

	queries := dashboardQueries(t)
	for _, query := range queries {
		if _, ok := p.query(query); !ok {
			t.Errorf("Prometheus refuses %s", query)
		}
	}
	manual := read(t, "docs/monitoring.md")
	selector := regexp.MustCompile(`\b(sluice|process)_\w+(\{\w+="\w[^}]*\})?`)
	for _, used := range selector.FindAllString(strings.Join(queries, "\n")+read(t, "deploy/prometheus/alerts.yml")+manual, -1) {
		if values, _ := p.query(used); len(values) == 0 && !strings.Contains(metrics, "# TYPE "+used+" histogram") {
			t.Errorf("there is no %s", used)
		}
	}
	for _, name := range regexp.MustCompile(`# TYPE (sluice_\w+)|alert: (\w+)`).FindAllStringSubmatch(metrics+read(t, "deploy/prometheus/alerts.yml"), -1) {
		if !strings.Contains(manual, "`"+name[1]+name[2]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", name[1]+name[2])
		}
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "test", "rules", harness.Path("deploy/prometheus/alerts_test.yml"))
	tests := read(t, "deploy/prometheus/alerts_test.yml")
	for _, name := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "deploy/prometheus/alerts.yml"), -1) {
		if !strings.Contains(tests, "alertname: "+name[1]+"\n") {
			t.Errorf("%s has no test", name[1])
		}
	}
}
