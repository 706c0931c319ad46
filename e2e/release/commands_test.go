package release

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var commands = []string{
	"check", "explain", "grant add", "grant export", "grant list", "grant log", "grant remove", "grant sync", "price",
	"recommend", "replay", "router-config", "schema", "serve", "test", "token", "usage", "usage export", "version",
}

var (
	flagLine    = regexp.MustCompile(`(?m)^ +(?:-(\w), )?--([\w-]+)( \S.*?)?   (.*)$`)
	flagDefault = regexp.MustCompile(`\(default ([^ ]+)\)$`)
)

func TestFlagsAreAsReleased(t *testing.T) {
	all := object{}
	for _, command := range commands {
		flags := object{}
		variables := map[string]string{}
		_, help, _ := strings.Cut(output(t, append(strings.Fields(command), "--help")...), "\nFlags:\n")
		for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
			short, name, takesValue := match[1], match[2], match[3] != ""
			if name == "help" {
				continue
			}
			flag := object{"takes a value": takesValue, "default": ""}
			if short != "" {
				flag["short"] = short
			}
			if value := flagDefault.FindStringSubmatch(match[4]); value != nil {
				flag["default"] = value[1]
			}
			flags[name], variables[name] = flag, "GRAPHQUOTA_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		}
		// A flag that is not plain text shows that it reads its variable by rejecting a bad value. The other
		// tests set the variables of the text flags of serve, usage and token.
		var env []string
		for _, variable := range variables {
			env = append(env, variable+"=?")
		}
		args := strings.Fields(command)
		if slices.Contains([]string{"check", "grant remove", "grant sync", "price", "recommend", "replay", "test"}, command) {
			args = append(args, "file")
		}
		complaints := run(t, env, args...).stderr
		for name, variable := range variables {
			if strings.Contains(complaints, variable+":") {
				member[object](flags, name)["variable"] = variable
			}
		}
		all[command] = flags
	}
	pin(t, "commands/flags", all)
}

// printed returns a command's exit status, and the shape of its JSON output.
func printed(t *testing.T, r result) object {
	t.Helper()
	if r.stdout == "" {
		t.Fatalf("the command printed nothing, and ended with status %d: %s", r.status, r.stderr)
	}
	return object{"status": r.status, "output": shape(parse(t, r.stdout))}
}

func TestCommandsPrintAsReleased(t *testing.T) {
	claims, all := `{"azp":"acme","org":"acme","tier":"pro","billing_day":15}`, object{}
	for name, args := range map[string][]string{
		"check":             {"check", "every-key.yaml", "mistake.yaml"},
		"explain":           {"explain", "--config", "every-unit.yaml", "--claims", claims, "--id", "names-v1", "--subgraph", "catalog"},
		"explain a month":   {"explain", "--config", "plans.yaml", "--claims", claims, "--query", member[string](prices, "query")},
		"explain a refusal": {"explain", "--config", "every-unit.yaml", "--query", member[string](tooDeep, "query")},
		"price":             {"price", "--config", "every-unit.yaml", "manifest.json"},
		"test":              {"test", "scenarios"},
		"version":           {"version"},
	} {
		all[name] = printed(t, run(t, nil, append(args, "--format", "json")...))
	}
	pin(t, "commands/output", all)
}

func TestExitStatusesAreAsReleased(t *testing.T) {
	statuses := object{}
	for _, line := range []string{"check requests.yaml", "check every-key.yaml --strict", "check absent.yaml", "check", "dance", "version --dance", "test scenarios/simulated.yaml"} {
		statuses[line] = run(t, nil, strings.Fields(line)...).status
	}
	pin(t, "commands/statuses", statuses)
}

func TestTokensAreAsReleased(t *testing.T) {
	env := []string{"GRAPHQUOTA_DIR=" + t.TempDir(), "GRAPHQUOTA_CALLER=acme", "GRAPHQUOTA_TIER=pro", "GRAPHQUOTA_FORMAT=json"}
	r := run(t, env, "token", "--claim", "org=a", "--claims", `{"groups":["b"]}`)
	got := printed(t, r)
	parts := strings.Split(member[string](parse(t, r.stdout), "token"), ".")
	if len(parts) != 3 {
		t.Fatalf("there is no token in %s", r.stdout)
	}
	claims, _ := base64.RawURLEncoding.DecodeString(parts[1]) // If this fails, so does parse.
	got["signed claims"] = mask(parse(t, string(claims)), "exp", "iat")
	pin(t, "commands/token", got)
}
