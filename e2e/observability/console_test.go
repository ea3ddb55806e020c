package observability

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/e2e/harness"
)

const markup = "<img src=x onerror=alert(1)>"

// page is a tab of headless Chromium.
type page struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	complaints []string // exceptions, failed loads and breaches of the content policy
}

func open(t *testing.T, url string) *page {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program(t, "chromium")), chromedp.UserDataDir(t.TempDir()),
		chromedp.WSURLReadTimeout(time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run",
		"disable-background-networking", "disable-component-update", "disable-sync",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ = chromedp.NewContext(ctx)
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // stop kills what does not close
		stop()
	})
	p := &page{t: t, ctx: ctx}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			p.mu.Lock()
			p.complaints = append(p.complaints, message.Text)
			p.mu.Unlock()
		}
	}()
	p.do(chromedp.Navigate(url))
	return p
}

func program(t *testing.T, name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; run scripts/install-test-tools", err)
	}
	return path
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, actions...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *page) eval(script string) string {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

// await waits until an element's visible text, with single spaces, matches.
func (p *page) await(id, pattern string) {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		text := p.eval(fmt.Sprintf("(e => e.checkVisibility() ? e.innerText : '')(document.getElementById(%q))", id))
		if wanted.MatchString(strings.Join(strings.Fields(text), " ")) {
			return
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("#%s shows %q, want %s", id, text, pattern)
		}
	}
}

func (p *page) wantNoComplaints() {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.complaints) > 0 {
		p.t.Errorf("the browser complained: %q", p.complaints)
	}
}

// keepSending repeats the commands until stop is called.
func keepSending(t *testing.T, c harness.Client, commands ...[]string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var sender sync.WaitGroup
	sender.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			for _, command := range commands {
				if _, err := c.Conn.Do(command...); err != nil {
					t.Error(err)
					return
				}
			}
		}
	})
	stop = func() { cancel(); sender.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestTheConsoleFollowsACluster(t *testing.T) {
	t.Parallel()
	nodes := harness.Cluster(t, 2, "--policy", harness.Path("examples/policy.yaml"))
	p := open(t, "http://"+httpAddr(nodes[0]))
	p.await("idle", "redis-cli -p "+strconv.Itoa(nodes[0].Port)+" .*CL.THROTTLE")
	p.await("nodes", `^(\S+ healthy \d\d% .*){2}$`)
	p.await("allowed", `^0 /s$`)

	// The traffic goes to the other node.
	stop := keepSending(t, nodes[1].Client(),
		[]string{"FW.CHECK", markup, "0", "1h"},
		[]string{"RL.CHECK", "layer=app", "plan=pro", "route=/search", "api_key=" + markup, "COST", "20"},
		strings.Fields("RL.CHECK layer=edge route=/login ip=203.0.113.9"),
		strings.Fields("INCR legacy"))
	for _, tile := range []string{"allowed", "denied", "shadow"} {
		p.await(tile, `^[1-9]`)
	}
	p.await("idle", `^$`)
	p.await("traffic", `Denied ?[1-9].*Other commands ?[1-9]`)
	p.await("latency", `p99 ?[\d.]+ [µm]s`)
	p.await("rules", `login 10/m per ip \S+ [1-9]\S* \d+%.* search ?shadow 300/m per api_key \S+ [1-9]`)
	p.await("commands", `INCR [1-9]`)
	p.await("denied-keys", regexp.QuoteMeta(markup))
	p.await("busiest-keys", regexp.QuoteMeta("api_key="+markup))

	p.await("denied-keys", `ip=203.0.113.9 login`)
	p.eval(`document.querySelector('#denied-keys [title^="rl:login"]').click()`)
	p.await("explanation", `denied by login.* banned`)
	p.do(chromedp.SetValue(chromedp.CSS("#request"), `layer=app plan=free route=/ api_key="`+markup+`"`))
	p.eval(`document.querySelector("#explain button").click()`) // not by position, since the live page moves
	p.await("explanation", `would be allowed.*free-plan.*free-quota.*onerror`)
	if images := p.eval(`document.querySelectorAll("main img").length`); images != "0" {
		t.Errorf("keys made %s images", images)
	}

	p.do(chromedp.EmulateViewport(360, 700))
	if overflow := p.eval(`document.documentElement.scrollWidth - document.documentElement.clientWidth`); overflow != "0" {
		t.Errorf("the page is %s pixels too wide for a narrow screen", overflow)
	}
	stop()
	p.await("traffic", `Allowed ?0 ?Denied ?0`)
	p.wantNoComplaints()

	nodes[1].Kill()
	p.await("faults", regexp.QuoteMeta(nodes[1].Addr)+" does not answer")
	nodes[0].Kill()
	p.await("health", "No answer")
}
