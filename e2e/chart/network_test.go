//go:build chart

package chart

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// networkPolicy is what Kubernetes reads of one, for traffic over TCP.
type networkPolicy struct {
	Spec struct {
		Pods    selector `yaml:"podSelector"`
		Ingress []struct {
			Ports []portRange
			From  []peer
		}
	}
}

type portRange struct {
	Port int
	End  int `yaml:"endPort"`
}

type peer struct {
	Pods       *selector `yaml:"podSelector"`
	Namespaces *selector `yaml:"namespaceSelector"`
}

// visitor is a pod that connects, or with no namespace a host outside the cluster.
type visitor struct {
	namespace string
	labels    map[string]string
}

func (v visitor) is(p peer) bool {
	inNamespace := v.namespace == namespace
	if p.Namespaces != nil {
		inNamespace = v.namespace != "" && p.Namespaces.selects(map[string]string{"kubernetes.io/metadata.name": v.namespace})
	}
	return inNamespace && (p.Pods == nil || p.Pods.selects(v.labels))
}

// reaches evaluates the release's policies: a pod that none selects is open, and else some rule must allow the connection.
func (v visitor) reaches(policies []networkPolicy, target map[string]string, port int) bool {
	isolated := false
	for _, policy := range policies {
		if !policy.Spec.Pods.selects(target) {
			continue
		}
		isolated = true
		for _, rule := range policy.Spec.Ingress {
			atPort := slices.ContainsFunc(rule.Ports, func(r portRange) bool { return r.Port <= port && port <= max(r.Port, r.End) })
			if (atPort || len(rule.Ports) == 0) && (len(rule.From) == 0 || slices.ContainsFunc(rule.From, v.is)) {
				return true
			}
		}
	}
	return !isolated
}

func TestWhoReachesWhichPort(t *testing.T) {
	named := func(name string) map[string]string { return map[string]string{"app.kubernetes.io/name": name} }
	const (
		everyone = "agent internet neighbour prometheus router stranger test"
		ops      = "prometheus test"
		agents   = `[{"namespaceSelector":{"matchLabels":{"kubernetes.io/metadata.name":"monitoring"}},"podSelector":{"matchLabels":{"app.kubernetes.io/name":"agent"}}}]`
	)
	for flags, wanted := range map[string]map[int]string{
		"--set=mode=sidecar":                                           {8082: ops, 4000: everyone, 8088: everyone, 9090: everyone, 15008: everyone},
		"--set=router.type=hive":                                       {8082: ops, 4000: everyone},
		"--set=mode=proxy,proxy.upstream=http://shop":                  {8082: ops, 8080: everyone, 8081: ""},
		"--set=proxy.inFront=true":                                     {8082: ops, 8080: everyone, 8081: "", 4000: "", 8088: everyone},
		"--set=router.type=hive,proxy.subgraphs.a=http://a":            {8082: ops, 4000: everyone, 8081: ""},
		"--set=mode=overlay":                                           {8082: ops, 4000: everyone, 8081: everyone, 8083: everyone},
		"--set=mode=service":                                           {8082: ops, 8081: "router", 4000: ""},
		"--set=networkPolicy.enabled=false":                            {8082: everyone},
		"--set-json=networkPolicy.ops=[]":                              {8082: "test", 4000: everyone},
		"--set-json=networkPolicy.ops=" + agents:                       {8082: "agent test"},
		`--set-json=networkPolicy.clients=[{"podSelector":{}}]`:        {8082: ops, 4000: "neighbour router test"},
		"--set=mode=service --set-json=networkPolicy.router=" + agents: {8081: "agent"},
	} {
		r := render(t, strings.Fields(flags)...)
		var policies []networkPolicy
		for _, o := range r.objects(t) {
			if o.Kind == "NetworkPolicy" {
				policies = append(policies, decode[networkPolicy](t, o.text))
			}
		}
		visitors := map[string]visitor{
			"internet": {}, "neighbour": {namespace, named("shop")}, "router": {namespace, named("router")}, "stranger": {"other", named("router")},
			"prometheus": {"monitoring", named("prometheus")}, "agent": {"monitoring", named("agent")},
			"test": {namespace, r.find(t, "Pod", release+"-check").Metadata.Labels},
		}
		target := r.pod(t).Metadata.Labels
		for port, want := range wanted {
			var got []string
			for name, v := range visitors {
				if v.reaches(policies, target, port) {
					got = append(got, name)
				}
			}
			if slices.Sort(got); strings.Join(got, " ") != want {
				t.Errorf("with %s, port %d is reached by %q, want %q", flags, port, got, want)
			}
		}
	}
}

func TestServiceModeTakesOnlyCallsWithItsSecret(t *testing.T) {
	for previous, want := range map[string]string{"": "Stage calls go to", "none": `"continue"`} {
		n := newNode(t, render(t, "--set=mode=service,drainSeconds=0,stageSecret.previous="+previous))
		secret := n.secrets[release+"-stage/secret"]
		s := n.start(n.release.pod(t).Spec)
		n.wantAdmitted(1)
		if got := n.post("tcp", n.addresses["8081"], "/"); !strings.Contains(got, want) {
			t.Errorf("with previous: %q, a call without the secret got %s", previous, got)
		}
		if len(secret) < 32 || strings.Contains(string(n.release)+s.Log(), secret) {
			t.Errorf("the secret %q is short, or stands outside its Secret", secret)
		}
	}
}

func TestChainedStagesGoToTheRelease(t *testing.T) {
	generated := setFile(t, "router.wiring", wiringFor(t, callersMay(1)+"chain: {url: 'http://auth:8090', stages: [RouterRequest, SubgraphRequest]}\n"))
	for mode, want := range map[string]string{
		"sidecar": "unix:///run/graphquota/graphquota.sock?path=/chain",
		"service": fmt.Sprintf("http://%s.%s.svc:80/${env.GRAPHQUOTA_STAGE_SECRET}/chain", release, namespace),
	} {
		if got := render(t, "--set=mode="+mode, generated).routerYAML(t); strings.Count(got, want) != 2 {
			t.Errorf("%s: want both chained stages at %s in:\n%s", mode, want, got)
		}
	}
}
