//go:build chart

package chart

import (
	"slices"
	"testing"
)

// object holds the fields that the tests read, of every kind of resource at once.
type object struct {
	Kind       string
	Metadata   metadata
	Data       map[string]string
	BinaryData map[string]string `yaml:"binaryData"`
	Spec       struct {
		Template pod
		Selector selector
		Ports    []struct {
			Port   string
			Target string `yaml:"targetPort"`
		}
		JobLabel  string                  `yaml:"jobLabel"`
		Endpoints []struct{ Port string } `yaml:"podMetricsEndpoints"`
		Groups    []struct{ Rules []alert }
	}
	text string
}

type metadata struct {
	Name   string
	Labels map[string]string
}

// selector is a label selector, or a Service's plain map of labels.
type selector struct {
	Match map[string]string `yaml:"matchLabels"`
	Plain map[string]string `yaml:",inline"`
}

func (s selector) selects(labels map[string]string) bool {
	for _, wanted := range []map[string]string{s.Match, s.Plain} {
		for key, value := range wanted {
			if labels[key] != value {
				return false
			}
		}
	}
	return true
}

type pod struct {
	Metadata metadata
	Spec     podSpec
}

type podSpec struct {
	InitContainers []container `yaml:"initContainers"`
	Containers     []container
	Volumes        []volume
}

func (p podSpec) container(t *testing.T, name string) container {
	t.Helper()
	all := slices.Concat(p.InitContainers, p.Containers)
	i := slices.IndexFunc(all, func(c container) bool { return c.Name == name })
	if i < 0 {
		t.Fatalf("the pod has no container named %s", name)
	}
	return all[i]
}

type volume struct {
	Name      string
	ConfigMap source `yaml:"configMap"`
	Projected struct {
		Sources []struct {
			ConfigMap source `yaml:"configMap"`
			Secret    source
		}
	}
}

type source struct {
	Name  string
	Items []struct{ Key, Path string }
}

type container struct {
	Name, Image   string
	Command, Args []string
	RestartPolicy string `yaml:"restartPolicy"`
	Env           []struct {
		Name, Value string
		From        struct {
			Secret struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name string
		Port string `yaml:"containerPort"`
	}
	Mounts []struct {
		Name    string
		Path    string `yaml:"mountPath"`
		SubPath string `yaml:"subPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
}

// port returns the number of a port that is given by name or by number.
func (c container) port(reference string) string {
	for _, port := range c.Ports {
		if port.Name == reference {
			return port.Port
		}
	}
	return reference
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}
