package records

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/testbed"
)

// load syncs a file in which HASH stands for a key's hash.
func load(t *testing.T, format input.Format, text string) ([]*Record, error) {
	m, file := NewManager(mirror.NewMemory()), input.File{Data: []byte(strings.ReplaceAll(text, "HASH", hashOf("k"))), Format: format}
	_, err := m.Sync(t.Context(), start, plans, Form.File(file), mirror.SyncOptions{})
	if invalid, ok := errors.AsType[*input.InvalidError](err); ok {
		Form.Locate(file, invalid.Problems)
	}
	return slices.Collect(m.Set().Export()), err
}

func TestEveryFormatGivesTheSameRecords(t *testing.T) {
	const header, claims = "account,tier,claims.allowance,claims.roles,claims.zip,keys.ci\n", `{"allowance":250000,"roles":["a","b"],"zip":"01234"}`
	want := []*Record{
		{Account: "007", Tier: "pro", Claims: []byte(claims), Keys: []Key{{"ci", hashOf("k")}}, Updated: start},
		{Account: "Zoë, Inc", Updated: start},
	}
	for format, texts := range map[input.Format][]string{
		input.JSON: {
			`[{"account": "007", "tier": "pro", "claims": ` + claims + `, "keys": [{"name": "ci", "sha256": "HASH"}]}, {"account": "Zoë, Inc", "tier": null, "claims": {}, "keys": []}]`,
			"\ufeff" + `{"accounts": [{"account": "Zoë, Inc"}, {"account": "007", "tier": "pro", "claims": ` + claims + `, "keys": {"ci": "HASH"}}]}`,
		},
		input.YAML: {"- account: 007\r\n  tier: pro\r\n  claims: {zip: 01234, roles: [a, b], allowance: 250_000}\r\n  keys: [{name: ci, sha256: HASH}]\r\n- account: Zoë, Inc"},
		input.CSV: {
			header + "007,pro,250000,\"[a, b]\",01234,HASH\n\"Zoë, Inc\",,,,,\n",
			"\ufeffsep=;\r\n\r\n Account ; Tier;Claims.ALLOWANCE;claims.roles;claims.zip;keys.name;keys.sha256;\r\n007; pro ;250000.0;[a, b];01234;ci;HASH;\r\n;;;;;;;\r\nZoë, Inc;NULL;;;;;;",
			"account\ttier\tclaims\tkeys.0.name\tkeys.0.sha256\r007\tpro\t{allowance: 2.5e5, roles: [a, b], zip: 01234}\tci\tHASH\rZoë, Inc\t\t\t\t\r",
			header + `"007","pro","250000","[""a"",""b""]","01234","HASH"` + "\n" + header + `"Zoë, Inc","","","","",""`,
		},
	} {
		for _, text := range texts {
			if got, err := load(t, format, text); err != nil || !reflect.DeepEqual(got, want) {
				shown, _ := json.Marshal(got)
				t.Errorf("%q was read as %s, %v", text, shown, err)
			}
		}
	}
}

func TestABadCSVFileNamesTheRowAndTheField(t *testing.T) {
	const head = "account,claims.allowance,keys.ci\n\nacme,5,HASH\n"
	for text, want := range map[string]string{
		"":                                 "body: is empty",
		"Accounts in May\n" + head:         `column "Accounts in May": is not a known field`,
		"account,tier,Tier\n":              `column "Tier": is in the header twice`,
		"account,claims,claims.a\n":        `column "claims.a": is in the header twice`,
		"account,tier.name\n":              `column "tier.name": names no member`,
		head + "globex,1,000,\n":           "row 4, keys.ci: must be the key's SHA-256",
		head + "globex,1,000,HASH\n":       "row 4: has a value in column 4",
		head + "globex,\"1,000\",\n":       "row 4, claims.allowance: must be a whole number",
		head + "globex,1.000,\n":           "row 4, claims.allowance: must be a whole number",
		head + "globex,5":                  "row 4: has 2 cells",
		head + ",5,\n":                     "row 4, account: is missing",
		head + "1.23457E+11,5,\n":          "row 4, account: 1.23457E+11 may be a name that was changed",
		head + "acme,6,\n":                 `row 4, account: "acme" is also the account of row 3`,
		head + "globex,5,HASH\n":           "row 4, keys.ci: is also a key of row 3",
		head + "globex,[5,\n":              "row 4, claims.allowance: ",
		head + "\"globex,5,\ninitech,5,\n": "body: not valid CSV",
		head + "caf\xe9,5,\n":              "body: the text is not UTF-8; save the file as UTF-8 text (line 4)",
	} {
		if got, err := load(t, input.CSV, text); err == nil || !strings.HasPrefix(err.Error(), want) || len(got) > 0 {
			t.Errorf("%q:\n got %d records and %v\nwant %s", text, len(got), err, want)
		}
	}
}

func TestAStreamThatIsCutShortIsRefused(t *testing.T) {
	const body = `{"accounts": [{"account": "é", "claims": {"a": [1.5, true]}},` + "\n" + `{"account": "b"}]}`
	for end := range len(body) + 1 {
		list, err := Form.Stream(iotest.OneByteReader(strings.NewReader(body[:end]))).All()
		if (err == nil) != (end == len(body)) {
			t.Errorf("%q was read as %v, %v", body[:end], list, err)
		}
	}
}

// FuzzFiles checks that what is accepted is unchanged by an export and a second reading.
func FuzzFiles(f *testing.F) {
	f.Add("account;claims.a;claims.b;keys.ci\r\n\"a\"\"\n\";1e3;[-0, {c: ~}];HASH\r\n")
	f.Add(`[{"account": "a", "claims": {"<": 1.50, "b": {"c": "\ud83d"}}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []input.Format{input.JSON, input.YAML, input.CSV} {
			first, err := load(t, format, text)
			if err != nil || first == nil {
				continue
			}
			exported, err := json.Marshal(first)
			testbed.Must(t, err)
			if second, err := load(t, input.JSON, string(exported)); err != nil || !reflect.DeepEqual(first, second) {
				t.Errorf("%s changed when it was read again: %v", exported, err)
			}
		}
	})
}
