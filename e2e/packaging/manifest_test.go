//go:build linux

package packaging

import (
	"slices"
	"strings"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// manifest is deploy/kubernetes/sluice.yaml.
type manifest struct {
	clients, peers core.Service
	budget         policy.PodDisruptionBudget
	set            apps.StatefulSet
}

// readManifest decodes as the API server does: an unknown, repeated or wrongly
// capitalised field is an error.
func readManifest(t *testing.T) *manifest {
	m := new(manifest)
	objects := map[string]any{
		"v1 Service sluice":                    &m.clients,
		"v1 Service sluice-peers":              &m.peers,
		"policy/v1 PodDisruptionBudget sluice": &m.budget,
		"apps/v1 StatefulSet sluice":           &m.set,
	}
	for document := range strings.SplitSeq(read(t, "deploy/kubernetes/sluice.yaml"), "\n---\n") {
		var head meta.PartialObjectMetadata
		check(t, yaml.Unmarshal([]byte(document), &head))
		name := head.APIVersion + " " + head.Kind + " " + head.Name
		data, err := yaml.YAMLToJSONStrict([]byte(document))
		check(t, err)
		if faults, err := strictjson.UnmarshalStrict(data, objects[name]); err != nil || len(faults) > 0 {
			t.Fatalf("%s: %v %v", name, err, faults)
		}
		delete(objects, name)
	}
	for name := range objects {
		t.Fatalf("%s is missing", name)
	}
	return m
}

func (m *manifest) container() core.Container { return m.set.Spec.Template.Spec.Containers[0] }

// port looks up a port of the container by its name.
func (m *manifest) port(t *testing.T, name intstr.IntOrString) int {
	for _, port := range m.container().Ports {
		if port.Name == name.StrVal {
			return int(port.ContainerPort)
		}
	}
	t.Fatalf("the container has no port named %s", &name)
	return 0
}

// grace is the time from SIGTERM to SIGKILL.
func (m *manifest) grace() time.Duration {
	return time.Duration(*m.set.Spec.Template.Spec.TerminationGracePeriodSeconds-m.container().Lifecycle.PreStop.Sleep.Seconds) * time.Second
}

// TestManifest checks the references that Kubernetes lets dangle in silence.
func TestManifest(t *testing.T) {
	m := readManifest(t)
	pod := m.set.Spec.Template
	apart := pod.Spec.Affinity.PodAntiAffinity
	for name, selector := range map[string]labels.Set{
		"the Service":           m.clients.Spec.Selector,
		"the headless Service":  m.peers.Spec.Selector,
		"the disruption budget": m.budget.Spec.Selector.MatchLabels,
		"the StatefulSet":       m.set.Spec.Selector.MatchLabels,
		"machine anti-affinity": apart.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchLabels,
		"zone anti-affinity":    apart.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm.LabelSelector.MatchLabels,
	} {
		if len(selector) == 0 || !selector.AsSelector().Matches(labels.Set(pod.Labels)) {
			t.Errorf("%s does not select the pods", name)
		}
	}
	for _, port := range slices.Concat(m.clients.Spec.Ports, m.peers.Spec.Ports) {
		m.port(t, port.TargetPort)
	}
	if peers := m.peers.Spec; m.set.Spec.ServiceName != m.peers.Name || peers.ClusterIP != core.ClusterIPNone || !peers.PublishNotReadyAddresses {
		t.Error("the StatefulSet's Service must be headless and list pods that are not ready")
	}
	expectTimeToStop(t, m.grace())
}
