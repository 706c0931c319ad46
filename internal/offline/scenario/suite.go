package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router/model"
)

// Verdict is what became of one file.
type Verdict string

// The verdicts.
const (
	Passed Verdict = "passed"
	// Failed scenarios have an expectation that did not hold.
	Failed Verdict = "failed"
	// Invalid scenarios, or their policies, do not load.
	Invalid Verdict = "invalid"
	// Skipped scenarios do not apply to the router, or need the real one, whether or not they say so.
	Skipped Verdict = "skipped"
)

// Result is the outcome of one file.
type Result struct {
	File        string  `json:"file"`
	Description string  `json:"description,omitempty"`
	Verdict     Verdict `json:"verdict"`
	// Reason is what a skipped scenario gives in skip_on, or why it could not be judged.
	Reason   string          `json:"reason,omitempty"`
	Problems policy.Problems `json:"problems,omitempty"`
}

// Find returns the files among paths, and the scenarios in those that are folders: every .yaml or
// .yml file directly in them, but for hidden files and policies.
func Find(paths []string) ([]string, error) {
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		before := len(files)
		for _, entry := range entries {
			if file := filepath.Join(path, entry.Name()); isYAML(entry.Name()) && !holdsPolicy(file) {
				files = append(files, file)
			}
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s holds no scenario: no .yaml or .yml file other than a policy", path)
		}
	}
	return files, nil
}

func isYAML(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return (extension == ".yaml" || extension == ".yml") && !strings.HasPrefix(name, ".")
}

// holdsPolicy is false for a file that does not load, so that its fault gets reported.
func holdsPolicy(file string) bool {
	data, _ := config.ReadYAML(file)
	root, _ := policy.ReadYAML(file, data)
	return isPolicy(root)
}

// Test runs a scenario file on the model of a router, with no store and on a simulated clock.
// Operations are priced as in the given way of running.
func Test(ctx context.Context, file string, build model.Builder, way Way) Result {
	result := Result{File: file, Verdict: Invalid}
	if err := result.run(ctx, build, way); err != nil && !errors.As(err, &result.Problems) {
		result.Problems = policy.Problems{{File: file, Severity: policy.Error, Message: err.Error()}}
	}
	return result
}

func (r *Result) run(ctx context.Context, build model.Builder, way Way) error {
	s, err := Load(r.File)
	if err != nil {
		return err
	}
	r.Description, s.Router, s.Proxied = s.Description, way.Pricing(), way == AsProxy
	c, err := s.Config()
	if err != nil {
		return err
	}
	if c.Router = s.Router; s.Proxied {
		c.Policy.Graph.ReserveFromPlan = false // The model would show the plan, which the proxy never sees.
	}
	if r.Reason = s.WhySkipped(); r.Reason != "" || s.NeedsRouter {
		r.Verdict = Skipped
		return nil
	}
	env, err := simulate(ctx, s, c, build)
	if err != nil {
		return err
	}
	switch failures := s.Run(ctx, env); {
	case env.subscribed && env.whyNotCounted() != "":
		r.Verdict, r.Reason = Skipped, env.whyNotCounted()
	case env.needsRouter:
		r.Verdict = Skipped
	case len(failures) > 0:
		r.Verdict, r.Problems = Failed, failures
	default:
		r.Verdict = Passed
	}
	return nil
}
