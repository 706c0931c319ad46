package console_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

// BenchmarkSearch times the console's searches among 200,000 records with a key each, on a replica that did not write them.
func BenchmarkSearch(b *testing.B) {
	policy := withAccounts + "store: {url: '" + testbed.StartValkey(b).URL() + "', timeout: 2s}\n"
	writer, s := start(b, policy), start(b, policy)
	list := make([]string, 200_000)
	for i := range list {
		list[i] = fmt.Sprintf(`{"account": "Customer-%d", "tier": "pro", "keys": [{"name": "ci", "sha256": "%064x"}]}`, i, i)
	}
	writer.expect("PUT /admin/accounts", `{"accounts": [`+strings.Join(list, ",")+"]}", 200)
	testbed.Eventually(b, "the records to arrive", func() bool {
		_, _, page := s.send("GET /console/find?q=customer", "")
		return strings.Contains(page, "200,000")
	})
	cpuSeconds := func() float64 {
		seconds, _ := strconv.ParseFloat(s.find(s.Get("/metrics"), `\nprocess_cpu_seconds_total (\S+)`), 64)
		return seconds
	}
	for _, c := range [][3]string{
		{"every name", "find?q=CUSTOMER", "of 200,000"}, {"few names", "find?q=r-12345", "Customer-123459"}, {"no name", "find?q=nobody", "No name matches"},
		{"audit log", "audit?q=nobody", "Nothing matches"}, {"audit log by a name", "audit?q=customer", "Newest first"},
	} {
		b.Run(c[0], func(b *testing.B) {
			before := cpuSeconds()
			for b.Loop() {
				s.expect("GET /console/"+c[1], "", 200, c[2])
			}
			b.ReportMetric(1000*(cpuSeconds()-before)/float64(b.N), "cpu-ms/op")
		})
	}
}
