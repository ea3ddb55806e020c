//go:build linux

package packaging

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

// composeService is the part of `docker compose config` that shapes a process.
type composeService struct {
	Command          []string
	Environment      map[string]string
	Secrets, Volumes []struct{ Source, Target string }
	Ports            []struct{ Target int } // for clients, then HTTP
	StopGracePeriod  string                 `json:"stop_grace_period"`
}

func testCompose(t *testing.T, binary string) {
	var project struct{ Services map[string]composeService }
	config := run(t, harness.Command(t, harness.Tool(t, "packaging/bin/docker-compose"),
		"--file", harness.Path("deploy/compose/compose.yaml"), "config", "--format", "json"))
	check(t, json.Unmarshal([]byte(config), &project))
	if len(project.Services) != 3 {
		t.Fatalf("%d services, want 3", len(project.Services))
	}

	network, files := newNetwork(t), t.TempDir()
	hosts, names := map[string]*harness.Host{}, ""
	for name := range project.Services {
		hosts[name] = network.AddHost()
		names += fmt.Sprintln(hosts[name].IP, name)
	}
	write(t, filepath.Join(files, "hosts"), names, 0o644)
	for name, secret := range secrets {
		write(t, filepath.Join(files, name), secret+"\n", 0o644)
	}

	volumes := map[string]string{}
	for name, service := range project.Services {
		c := fromImage(t, binary)
		c.argv = append(c.argv, service.Command...)
		for variable, value := range service.Environment {
			c.env = append(c.env, variable+"="+value)
		}
		c.mounts = append(c.mounts, mount{source: filepath.Join(files, "hosts"), target: "/etc/hosts"})
		for _, secret := range service.Secrets {
			c.mounts = append(c.mounts, mount{source: filepath.Join(files, secret.Source), target: secret.Target})
		}
		for _, volume := range service.Volumes {
			if volumes[volume.Source] != "" {
				t.Fatalf("two nodes share the volume %s", volume.Source)
			}
			volumes[volume.Source] = newVolume(t, c.user.Uid, c.user.Gid, 0o755)
			c.mounts = append(c.mounts, mount{volumes[volume.Source], volume.Target, true})
		}
		grace, err := time.ParseDuration(service.StopGracePeriod)
		check(t, err)
		expectTimeToStop(t, grace)
		c.start(t, hosts[name])
	}

	for name, service := range project.Services {
		harness.Await(t, name+" to be ready", func() bool { return network.passes(hosts[name].IP, service.Ports[1].Target, "/readyz") })
	}
	nodes, port := slices.Collect(maps.Values(hosts)), project.Services["sluice-1"].Ports[0].Target
	network.awaitCluster(nodes, port)
	network.charge(nodes, port, allowance)
}
