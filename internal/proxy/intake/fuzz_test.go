package intake

import (
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"strings"
	"testing"

	"graphquota/internal/overload"
)

// Go's own decoder folds letter case and merges repeated members, as gqlgen does.
func FuzzABodyIsReadAsGoReadsIt(f *testing.F) {
	f.Add(`{"query":"{a}","operationName":"A","variables":{"n":1}}`)
	f.Add(`{"query":"{a}","QUERY":"{b}"}`)
	f.Add(`{"\u0071uery":"\ud83d{a}","extensions":{"persistedQuery":{"sha256Hash":"x"}}}`)
	f.Fuzz(func(t *testing.T, body string) {
		head := Head{Format: JSON}
		request, err := head.Read(&overload.Work{}, []byte(body))
		if err != nil || request.IsBatch || body == "" {
			return
		}
		var theirs struct{ Query, OperationName string }
		if err := json.Unmarshal([]byte(body), &theirs); err != nil {
			t.Fatal(err)
		}
		if len(request.Operations) == 0 && theirs.Query == "" {
			return
		}
		if ours := request.Operations[0]; ours.Quoted.Text() != theirs.Query || string(ours.Name) != theirs.OperationName {
			t.Errorf("we read %s %q, and Go %+v", ours.Quoted, ours.Name, theirs)
		}
	})
}

func FuzzAnUploadIsGivenWithOneOperationsPart(f *testing.F) {
	part := func(name, content string) string {
		return "--X\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + content + "\r\n"
	}
	f.Add(part("operations", "{}") + part("map", `{"0":[]}`) + part("0", "bytes") + "--X--\r\n")
	f.Add(part("operations", "{}") + part("map", `{}`) + part("operations", "{}") + "--X--\r\n")
	f.Fuzz(func(t *testing.T, body string) {
		upload, hasOperations, err := OpenUpload(strings.NewReader(body), "X")
		if err != nil || !hasOperations {
			return
		}
		if _, err := upload.ReadMap([]byte("{}"), io.ReadAll); err != nil {
			return
		}
		_, parameters, _ := mime.ParseMediaType(upload.ContentType())
		given, _ := io.ReadAll(upload)
		parts := multipart.NewReader(strings.NewReader(string(given)), parameters["boundary"])
		for i := 0; ; i++ {
			part, err := parts.NextPart()
			if err != nil {
				return
			}
			if (part.FormName() == "operations") != (i == 0) || i > 1 && part.FileName() == "" {
				t.Fatalf("part %d is %v", i, part.Header)
			}
		}
	})
}
