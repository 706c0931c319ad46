package scenario

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"graphquota/internal/router/model"
)

// graphQLError is the first error of a response.
type graphQLError struct {
	Message    string `json:"message"`
	Extensions struct {
		Code       string `json:"code"`
		Quota      string `json:"quota"`
		RetryAfter int    `json:"retryAfter"`
	} `json:"extensions"`
}

// firstError returns nil if the response, or every entry of a batch's, is free of errors.
func firstError(body []byte) (*graphQLError, error) {
	if !bytes.HasPrefix(body, []byte("[")) {
		body = fmt.Appendf(nil, "[%s]", body)
	}
	var results []struct {
		Errors []graphQLError `json:"errors"`
	}
	if err := json.Unmarshal(body, &results); err != nil {
		return nil, fmt.Errorf("the response is not GraphQL: %w", err)
	}
	for _, result := range results {
		if len(result.Errors) > 0 {
			return &result.Errors[0], nil
		}
	}
	return nil, nil
}

// observer compares a step's responses with its expectation as they come, and so needs little memory
// however many there are. It is safe for concurrent use.
type observer struct {
	expect *expectation

	mu        sync.Mutex
	responses int
	events    int
	statuses  map[int]int
	calls     map[string]int
	// lastHeader and lastBody belong to the latest response, and lastError to the latest that had one.
	lastBody   []byte
	lastHeader http.Header
	lastError  *graphQLError
	// retryAfter is the latest wait that a response asked for, in seconds.
	retryAfter int
	// mismatches has the first complaint about each thing that is checked.
	mismatches map[string]string
}

func newObserver(expect *expectation) *observer {
	return &observer{expect: expect, statuses: map[int]int{}, calls: map[string]int{}, mismatches: map[string]string{}}
}

func (o *observer) reached(subgraph string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if subgraph != streamIsOpen {
		o.calls[subgraph]++
	}
}

// answered takes the result of one request.
func (o *observer) answered(response *model.Response, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.responses++
	var failure *graphQLError
	if err == nil {
		o.statuses[response.Status]++
		o.events += response.Events
		o.lastHeader, o.lastBody = response.Header, response.Body
		failure, err = firstError(response.Body)
	}
	if err != nil {
		o.mismatch(fmt.Sprint("response ", o.responses), "answer", err.Error(), "a response")
	} else if failure != nil {
		o.checkError(response, failure)
	}
}

func (o *observer) checkError(response *model.Response, failure *graphQLError) {
	which := fmt.Sprint("response ", o.responses)
	want, got := o.expect, failure.Extensions
	wait := got.RetryAfter
	if response.Status != http.StatusOK {
		wait, _ = strconv.Atoi(response.Header.Get("Retry-After")) // No header is no wait.
	}
	o.lastError, o.retryAfter = failure, cmp.Or(wait, o.retryAfter)

	if want.code == "" && want.body == nil && response.Status == http.StatusOK {
		o.mismatch(which, "errors", fmt.Sprintf("%s %q", got.Code, failure.Message), "none")
	}
	if want.code != "" && got.Code != want.code {
		o.mismatch(which, "code", cmp.Or(got.Code, "none"), want.code)
	}
	if want.quota != "" && got.Quota != want.quota {
		o.mismatch(which, "quota", cmp.Or(got.Quota, "none"), want.quota)
	}
	if span := want.retryAfter; span != nil && wait == 0 {
		o.mismatch(which, "retry_after", "none", span.String())
	} else if span != nil && (wait < span.least || wait > span.most) {
		o.mismatch(which, "retry_after", strconv.Itoa(wait), span.String())
	}
}

func (o *observer) mismatch(where, what, got, want string) {
	if o.mismatches[what] == "" {
		o.mismatches[what] = fmt.Sprintf("%s of %s: got %s, want %s", what, where, got, want)
	}
}

// complaints returns what did not hold, once every response has come.
func (o *observer) complaints() []string {
	var complaints []string
	complain := func(what, got, want string) {
		complaints = append(complaints, fmt.Sprintf("%s: got %s, want %s", what, got, want))
	}
	want := o.expect
	if !maps.Equal(o.statuses, want.statuses) {
		got := formatCounts(o.statuses)
		if o.lastError != nil {
			got += fmt.Sprintf(" (%s)", o.lastError.Message)
		}
		complain("status", got, formatCounts(want.statuses))
	}
	if o.lastError == nil && (want.code != "" || want.quota != "" || want.retryAfter != nil) {
		complain("errors", "none", cmp.Or(want.code, "one"))
	}
	for _, what := range slices.Sorted(maps.Keys(o.mismatches)) {
		complaints = append(complaints, o.mismatches[what])
	}
	for _, pattern := range want.headers {
		if lines := o.lastHeader.Values(pattern.name); !pattern.matches(lines) {
			complain("header "+pattern.name, quoteHeader(strings.Join(lines, ", "), lines == nil), quoteHeader(pattern.text, pattern.absent))
		}
	}
	if want.extensions != nil {
		complaints = append(complaints, compareExtensions(o.lastBody, want.extensions)...)
	}
	if want.body != nil && !matchesText(*want.body, string(o.lastBody)) {
		complain("body", string(o.lastBody), *want.body)
	}
	if want.events != nil && o.events != *want.events {
		complain("events", strconv.Itoa(o.events), strconv.Itoa(*want.events))
	}
	if want.calls != nil && !maps.Equal(o.calls, want.calls) {
		complain("calls", formatCounts(o.calls), formatCounts(want.calls))
	}
	return complaints
}

// formatCounts writes counts as a scenario does.
func formatCounts[Key cmp.Ordered](counts map[Key]int) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%v: %d", key, counts[key]))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func (s span) String() string {
	if s.least == s.most {
		return strconv.Itoa(s.least)
	}
	return fmt.Sprintf("[%d, %d]", s.least, s.most)
}

func (p headerPattern) matches(lines []string) bool {
	if p.absent || lines == nil {
		return p.absent && lines == nil
	}
	return matchesText(p.text, strings.Join(lines, ", "))
}

// matchesText compares text with a pattern in which * stands for any text.
func matchesText(pattern, text string) bool {
	expression := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$"
	matched, _ := regexp.MatchString(expression, text) // Text that is not UTF-8 matches nothing.
	return matched
}

func quoteHeader(text string, absent bool) string {
	if absent {
		return "none"
	}
	return "'" + text + "'"
}
