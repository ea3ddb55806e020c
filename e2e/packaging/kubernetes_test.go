//go:build linux

package packaging

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/sluice/sluice/e2e/harness"
)

func testKubernetes(t *testing.T, binary string) {
	k := newKubelet(t, binary)
	port := k.port(t, k.clients.Spec.Ports[0].TargetPort)
	k.replace(0, 1, 2)
	k.network.awaitCluster(k.hosts, port)
	left := k.network.charge(k.hosts, port, allowance)

	t.Log("one step of a rolling update")
	k.stops[2](k.grace())
	left = k.network.charge(k.hosts[:2], port, left)
	k.replace(2)
	k.network.awaitCluster(k.hosts, port)
	left = k.network.charge(k.hosts, port, left)

	t.Log("scaling to zero, which stops all the pods at once, and back")
	var stopping sync.WaitGroup
	for _, stop := range k.stops {
		stopping.Go(func() { stop(k.grace()) })
	}
	stopping.Wait()
	k.replace(0, 1, 2)
	k.network.awaitCluster(k.hosts, port)
	k.network.charge(k.hosts, port, left)
}

// kubelet does for the StatefulSet's pods what Kubernetes would.
type kubelet struct {
	*manifest
	t         *testing.T
	binary    string
	network   *network
	hostsFile string
	// These are indexed by a pod's ordinal.
	hosts   []*harness.Host
	volumes []map[string]string
	stops   []func(time.Duration)
}

func newKubelet(t *testing.T, binary string) *kubelet {
	k := &kubelet{manifest: readManifest(t), t: t, binary: binary, network: newNetwork(t), hostsFile: filepath.Join(t.TempDir(), "hosts")}
	replicas := *k.set.Spec.Replicas
	k.hosts, k.stops = make([]*harness.Host, replicas), make([]func(time.Duration), replicas)
	for range replicas {
		k.volumes = append(k.volumes, k.newVolumes())
	}
	return k
}

// newVolumes makes one pod's volumes, which belong to root and the fsGroup.
func (k *kubelet) newVolumes() map[string]string {
	pod, volumes := k.set.Spec.Template.Spec, map[string]string{}
	group := uint32(*pod.SecurityContext.FSGroup)
	for _, claim := range k.set.Spec.VolumeClaimTemplates {
		volumes[claim.Name] = newVolume(k.t, 0, group, 0o775|os.ModeSetgid)
	}
	for _, volume := range pod.Volumes {
		volumes[volume.Name] = newVolume(k.t, 0, group, 0o755|os.ModeSetgid)
		for _, item := range volume.Secret.Items {
			write(k.t, filepath.Join(volumes[volume.Name], item.Path), secrets[item.Key], os.FileMode(*volume.Secret.DefaultMode))
		}
	}
	return volumes
}

// replace starts pods at new addresses, and waits until they pass their probes.
func (k *kubelet) replace(ordinals ...int) {
	for _, ordinal := range ordinals {
		k.hosts[ordinal] = k.network.AddHost()
	}
	names := ""
	for _, h := range k.hosts {
		names += fmt.Sprintln(h.IP, k.peers.Name)
	}
	write(k.t, k.hostsFile, names, 0o644)
	for _, ordinal := range ordinals {
		k.stops[ordinal] = k.pod(ordinal).start(k.t, k.hosts[ordinal])
	}
	spec := k.container()
	for _, ordinal := range ordinals {
		for _, probe := range []*core.Probe{spec.StartupProbe, spec.LivenessProbe, spec.ReadinessProbe} {
			harness.Await(k.t, fmt.Sprintf("pod %d to pass %s", ordinal, probe.HTTPGet.Path), func() bool {
				return k.network.passes(k.hosts[ordinal].IP, k.port(k.t, probe.HTTPGet.Port), probe.HTTPGet.Path)
			})
		}
	}
}

func (k *kubelet) pod(ordinal int) container {
	c, spec, security := fromImage(k.t, k.binary), k.container(), k.set.Spec.Template.Spec.SecurityContext
	c.user = syscall.Credential{Uid: uint32(*security.RunAsUser), Gid: uint32(*security.RunAsGroup), Groups: []uint32{uint32(*security.FSGroup)}}

	c.env = append(c.env, serviceVariables(k.clients)...)
	fields := map[string]string{"status.podIP": k.hosts[ordinal].IP}
	for _, variable := range spec.Env {
		value := expand(variable.Value, c.env)
		if variable.ValueFrom != nil {
			value = fields[variable.ValueFrom.FieldRef.FieldPath]
		}
		if value == "" {
			k.t.Fatalf("the test has no value for %s", variable.Name)
		}
		c.env = append(c.env, variable.Name+"="+value)
	}
	if spec.Command != nil {
		c.argv = nil
	}
	for _, arg := range slices.Concat(spec.Command, spec.Args) {
		c.argv = append(c.argv, expand(arg, c.env))
	}

	c.mounts = append(c.mounts, mount{source: k.hostsFile, target: "/etc/hosts"})
	for _, m := range spec.VolumeMounts {
		c.mounts = append(c.mounts, mount{k.volumes[ordinal][m.Name], m.MountPath, !m.ReadOnly})
	}
	return c
}

// expand replaces each $(NAME) that env defines, in which the last setting wins.
func expand(text string, env []string) string {
	for _, setting := range slices.Backward(env) {
		name, value, _ := strings.Cut(setting, "=")
		text = strings.ReplaceAll(text, "$("+name+")", value)
	}
	return text
}

// serviceVariables returns what Kubernetes puts in every pod's environment for a
// Service. For one named sluice, they land among Sluice's own settings.
func serviceVariables(service core.Service) (env []string) {
	const ip = "198.51.100.1"
	set := func(format string, args ...any) {
		env = append(env, strings.ToUpper(service.Name)+"_"+fmt.Sprintf(format, args...))
	}
	set("SERVICE_HOST=%s", ip)
	set("SERVICE_PORT=%d", service.Spec.Ports[0].Port)
	set("PORT=tcp://%s:%d", ip, service.Spec.Ports[0].Port)
	for _, p := range service.Spec.Ports {
		set("SERVICE_PORT_%s=%d", strings.ToUpper(p.Name), p.Port)
		set("PORT_%d_TCP=tcp://%s:%[1]d", p.Port, ip)
		set("PORT_%d_TCP_PROTO=tcp", p.Port)
		set("PORT_%d_TCP_PORT=%[1]d", p.Port)
		set("PORT_%d_TCP_ADDR=%s", p.Port, ip)
	}
	return env
}
