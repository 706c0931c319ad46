package proxy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"net/http"

	"graphquota/internal/cache"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/pricing"
	"graphquota/internal/proxy/intake"
)

// textBytes bounds the texts that are remembered. A text that is forgotten costs its client one more request.
const textBytes = 16 << 20

// persistedQueryNotFound has the message and the code that clients of automatic persisted queries look for.
var persistedQueryNotFound = jsonscan.Value(`{"errors":[{"message":"PersistedQueryNotFound","extensions":{"code":"PERSISTED_QUERY_NOT_FOUND"}}]}`)

// asksForText reports whether a server ran nothing, because it does not know an id or a hash. A resolver's
// error cannot pass for that, since it comes with data.
func asksForText(response *graphql.Response) bool {
	for item := range response.Errors() {
		message := item.Get("message").Text()
		return response.Data == nil && (message == "PersistedQueryNotFound" || message == "PersistedQueryNotSupported")
	}
	return false
}

var errForeignID = &intake.Error{
	Status:  http.StatusBadRequest,
	Message: "The query came with a hash or an id that is not its own. Send its SHA-256, or leave the id out.",
}

// texts remembers the documents that clients have sent with their SHA-256.
type texts struct{ cache cache.Cache[[]byte] }

func newTexts() *texts { return &texts{cache.New[[]byte](textBytes)} }

// hashIn returns the SHA-256 that an id spells, if it does.
func hashIn(id []byte) (hash [sha256.Size]byte, ok bool) {
	if id = bytes.TrimPrefix(id, []byte("sha256:")); len(id) != hex.EncodedLen(sha256.Size) {
		return hash, false
	}
	_, err := hex.Decode(hash[:], id)
	return hash, err == nil
}

// resolve returns the operations as they are to be priced, and whether the text of one is not known. It refuses
// a text that comes with another document's id, since the upstream might run either.
func (t *texts) resolve(meter graphql.Meter, pricer *pricing.Pricer, operations []intake.Operation) (requests []graphql.Request, lacksText bool, err error) {
	requests = make([]graphql.Request, len(operations))
	for i := range operations {
		o := &operations[i]
		if requests[i] = o.Request; o.ID == nil {
			continue
		}
		listed := pricer.Text(graphql.Request{ID: o.ID})
		hash, isHash := hashIn(o.ID)
		switch {
		case o.HasText():
			if err := meter.Spend(2 * jsonscan.CopySteps(o.Quoted)); err != nil {
				return nil, false, err
			}
			text := o.Quoted.Bytes()
			if listed != nil && !bytes.Equal(listed, text) || listed == nil && (!isHash || sha256.Sum256(text) != hash) {
				return nil, false, errForeignID
			}
			if listed != nil {
				o.ID = nil // There is nothing to remember.
			}
		case listed == nil && isHash:
			requests[i].Text, _ = t.cache.Get(hash)
			lacksText = lacksText || requests[i].Text == nil
		case listed == nil:
			lacksText = true
		}
	}
	return requests, lacksText, nil
}

// remember keeps the texts of admitted operations whose hashes resolve has verified.
func (t *texts) remember(operations []intake.Operation) {
	for i := range operations {
		if hash, isHash := hashIn(operations[i].ID); isHash && operations[i].HasText() {
			text := operations[i].Quoted.AppendText(nil)
			t.cache.Put(hash, text, cap(text)+128)
		}
	}
}
