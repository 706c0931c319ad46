package intake

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/textproto"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
)

const (
	// maxMapBytes and maxFilePaths bound the part "map".
	maxMapBytes  = 64 << 10
	maxFilePaths = 1000
	// maxHeadBytes bounds what stands before a part's content, with what the reader takes in advance.
	maxHeadBytes = 12 << 10
	chunkBytes   = 32 << 10
)

var partName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// Upload reads a multipart body, and gives it again under a boundary and headers of our own. So the upstream
// finds the parts that we found, however its parser differs from ours. Files stream through.
type Upload struct {
	body  io.LimitedReader
	parts *multipart.Reader
	// next is a part that has been opened and not begun, and current the one that is being copied.
	next, current *multipart.Part
	// files holds the names of the parts that may still come. It is nil for a form without operations.
	files map[string]bool

	writer *multipart.Writer
	out    bytes.Buffer
	target io.Writer
	// err ends the stream once out is empty.
	err     error
	problem atomic.Pointer[error]
}

// nextPart bounds the part's headers, of which the library would hold megabytes.
func (u *Upload) nextPart() (*multipart.Part, error) {
	u.body.N = maxHeadBytes
	defer func() { u.body.N = math.MaxInt64 }()
	return u.parts.NextRawPart()
}

// OpenUpload reads the headers of the first part. It reports whether that is "operations".
func OpenUpload(body io.Reader, boundary string) (u *Upload, hasOperations bool, err error) {
	u = &Upload{body: io.LimitedReader{R: body}}
	u.parts, u.writer = multipart.NewReader(&u.body, boundary), multipart.NewWriter(&u.out)
	if u.next, err = u.nextPart(); err != nil {
		return nil, false, badRequest("The multipart body cannot be read: %v.", err)
	}
	return u, u.next.FormName() == "operations", nil
}

// Operations is the content of the first part.
func (u *Upload) Operations() io.Reader { return u.next }

// ContentType is that of the body that Read gives.
func (u *Upload) ContentType() string { return u.writer.FormDataContentType() }

// ReadMap reads the second part with readAll. The first has been read, and had this content.
func (u *Upload) ReadMap(operations []byte, readAll func(io.Reader) ([]byte, error)) (paths map[string][]string, err error) {
	part, err := u.nextPart()
	if err != nil || part.FormName() != "map" {
		return nil, badRequest(`The second part of an upload must be "map".`)
	}
	text, err := readAll(io.LimitReader(part, maxMapBytes))
	if err != nil {
		return nil, err
	} else if json.Unmarshal(text, &paths) != nil {
		return nil, badRequest(`The part "map" must be a JSON object of lists of paths, of at most %d bytes.`, maxMapBytes)
	}
	u.next, u.files = nil, map[string]bool{}
	for name := range paths {
		if !partName.MatchString(name) || memberLike([]byte(name)) != "" || strings.EqualFold(name, "map") {
			return nil, badRequest("A file's part cannot be named %.40q. Number the parts.", name)
		}
		u.files[name] = true
	}
	text, _ = json.Marshal(paths) // Strings always encode.
	return paths, errors.Join(u.writeField("operations", operations), u.writeField("map", text))
}

func (u *Upload) writeField(name string, content []byte) error {
	w, err := u.writer.CreateFormField(name)
	if err == nil {
		_, err = w.Write(content)
	}
	return err
}

// CheckPaths requires each path of an upload's map to lead to a variable, or a value in one, that is null.
// Otherwise a file could replace something that we priced.
func CheckPaths(meter graphql.Meter, request Request, paths map[string][]string) error {
	checked := 0
	for _, list := range paths {
		for _, path := range list {
			if checked++; checked > maxFilePaths {
				return badRequest(`The part "map" has more than %d paths.`, maxFilePaths)
			}
			value, err := valueAt(meter, request, path)
			if err != nil {
				return err
			} else if value.Kind() != jsonscan.Null {
				return badRequest(`The part "map" may only fill variables that are null, and %.80q is not one.`, path)
			}
		}
	}
	return nil
}

func valueAt(meter graphql.Meter, request Request, path string) (value jsonscan.Value, err error) {
	for i, operation := range request.Operations {
		prefix := "variables."
		if request.IsBatch {
			prefix = strconv.Itoa(i) + "." + prefix
		}
		if rest, found := strings.CutPrefix(path, prefix); found {
			value = operation.Variables
			for segment := range strings.SplitSeq(rest, ".") {
				if err := meter.Spend(jsonscan.ScanSteps(value) + len(request.Operations)); err != nil {
					return nil, err
				}
				value = value.Child(segment)
			}
		}
	}
	return value, nil
}

// Read gives the body for the upstream. It stops at a part that cannot be read, or must not reach the upstream.
// A form without operations then fails with an [*Error]. An upload ends without its closing boundary, so that the
// upstream takes no file for whole, and yet tells us when it has finished with operations that it has begun.
func (u *Upload) Read(buffer []byte) (int, error) {
	for u.out.Len() == 0 && u.err == nil {
		if err := u.advance(); errors.Is(err, errComplete) {
			u.err = io.EOF
		} else if err != nil {
			u.stop(err)
		}
	}
	if u.out.Len() == 0 {
		return 0, u.err
	}
	return u.out.Read(buffer)
}

var errComplete = errors.New("the last part has been copied")

func (u *Upload) stop(err error) {
	if _, isOurs := errors.AsType[*Error](err); !isOurs {
		err = badRequest("The multipart body cannot be read: %v.", err)
	}
	u.problem.Store(&err)
	if u.err = err; u.files != nil {
		u.err = io.EOF
	}
}

// Problem is the [*Error] at which Read has stopped, or nil. It may be called while Read runs.
func (u *Upload) Problem() error {
	if problem := u.problem.Load(); problem != nil {
		return *problem
	}
	return nil
}

// advance copies a little more to out.
func (u *Upload) advance() (err error) {
	if u.current != nil {
		if _, err = io.CopyN(u.target, u.current, chunkBytes); errors.Is(err, io.EOF) {
			u.current, err = nil, nil
		}
		return err
	}
	if u.current, u.next = u.next, nil; u.current == nil {
		if u.current, err = u.nextPart(); errors.Is(err, io.EOF) && errors.Unwrap(err) == nil {
			return cmp.Or(u.writer.Close(), errComplete)
		} else if err != nil {
			return err
		}
	}
	header, err := u.headerFor(u.current)
	if err == nil {
		u.target, err = u.writer.CreatePart(header)
	}
	return err
}

func (u *Upload) headerFor(part *multipart.Part) (textproto.MIMEHeader, error) {
	name := part.FormName()
	_, given, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition")) // Without one, the part has no name.
	fileName, isFile := given["filename"]
	switch {
	case u.files == nil && (name == "" || carries([]byte(name))):
		return nil, badRequest(`A form with operations must have them first, in the part "operations".`)
	case u.files != nil && !u.files[name]:
		return nil, badRequest(`The part %.40q is not in "map", or comes twice.`, name)
	case u.files != nil:
		// A part without a file name is a string to some servers, and could stand for any variable.
		delete(u.files, name)
		fileName, isFile = cmp.Or(fileName, "blob"), true
	}
	disposition := `form-data; name="` + quoted.Replace(name) + `"`
	if isFile {
		disposition += `; filename="` + quoted.Replace(fileName) + `"`
	}
	header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
	if contentType := part.Header.Get("Content-Type"); contentType != "" && !strings.Contains(strings.ToLower(contentType), "multipart") {
		header.Set("Content-Type", contentType)
	}
	return header, nil
}

// quoted escapes a name as browsers do, and also what some parsers take for the end of one.
var quoted = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A", `\`, "%5C", ";", "%3B")
