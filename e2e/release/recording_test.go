package release

import (
	"net/http"
	"path/filepath"
	"testing"
)

func TestAReleasedRecordingOpensWhole(t *testing.T) {
	for policy, traffic := range map[string]func(record string) *sidecar{
		"every-unit": func(record string) *sidecar { return serveTraffic(t, record) },
		"plans": func(record string) *sidecar {
			s := serve(t, "plans", startStore(t, accountsACL).url, record, startReceiver(t, http.StatusOK).variable())
			spendAsEveryAccount(s, "recorded")
			return s
		},
	} {
		recording := kept(t, "recording/"+policy+".jsonl", func() string {
			path := filepath.Join(t.TempDir(), "traffic.jsonl")
			traffic("GRAPHQUOTA_RECORD=" + path).stop()
			return readFile(t, path)
		})
		replayed := run(t, []string{"VALKEY_URL=memory"}, "replay", "--config", policy+".yaml", "--format", "json", recording)
		pin(t, "recording/"+policy+".replay", mask(parse(t, replayed.stdout), "notes"))
		pin(t, "recording/"+policy+".recommend", mask(parse(t, output(t, "recommend", "--format", "json", recording)), "notes", "policy"))
	}
}
