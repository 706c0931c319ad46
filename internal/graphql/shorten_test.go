package graphql

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzAShortenedObjectIsJSONWithItsLaterMembers(f *testing.F) {
	for limit := range uint8(60) {
		f.Add(`{"a":[{"b":"x,\"}\\","c":[1,2,{}]},{"b":"\u00e9é"},[],null,true]}`, limit)
		f.Add(`"{\"data\":{\"a\":[\"\\u00e9\u00e9éé\",1,2,3,4,5,6,7,8,9]}}"`, limit)
	}
	f.Fuzz(func(t *testing.T, value string, extra uint8) {
		if !json.Valid([]byte(value)) {
			return
		}
		const rest = `,"z":{"n":1}}`
		text, limit := []byte(`{"data":`+value+rest), len(rest)+int(extra)
		var whole, bytewise Shortener
		var pieces []byte
		for i := range text {
			pieces = bytewise.Append(pieces, text[i:i+1], limit)
		}
		got := whole.Append(nil, text, limit)
		if !json.Valid(got) || !strings.HasSuffix(string(got), rest) || string(got) != string(pieces) || len(text) <= limit && len(got) != len(text) {
			t.Errorf("at %d, %s became %s, or %s in pieces", limit, text, got, pieces)
		}
	})
}
