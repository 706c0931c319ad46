package inflight

import (
	"testing"
	"time"
)

func TestAValueIsGoodWhileItsRequestMayRun(t *testing.T) {
	all, start := New([]string{"pricing"}), time.Unix(1e9, 0)
	watched, gone, stream := all.Add(&Request{}), all.AddUntilQuiet(&Request{}, start), all.AddUntilQuiet(&Request{}, start)
	all.KeepAsStream(stream, all.Find(stream, start), start)
	expect := func(after time.Duration, want map[string]bool) {
		t.Helper()
		for name, value := range map[string]string{"watched": watched, "gone": gone, "stream": stream, "empty": ""} {
			if got := all.Find(value, start.Add(after)) != nil; got != want[name] {
				t.Errorf("after %v, the value %q is good: %t", after, name, got)
			}
		}
	}
	expect(time.Minute, map[string]bool{"watched": true, "gone": true, "stream": true})
	expect(time.Hour, map[string]bool{"watched": true, "stream": true})
	all.Remove(watched)
	expect(100*time.Hour, nil)
}
