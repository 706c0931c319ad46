package caller

import (
	"crypto/sha256"
	"encoding/json"
	"strings"
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

// acmeOnly has one record, whose keys are "secret" and "bearer_of_news".
type acmeOnly struct{ Record }

func (r acmeOnly) OfAccount(account string) (Record, bool) { return r.Record, account == "acme" }

func (r acmeOnly) OfKey(hash [sha256.Size]byte) (Record, string, bool) {
	return r.Record, "ci", hash == sha256.Sum256([]byte("secret")) || hash == sha256.Sum256([]byte("bearer_of_news"))
}

var planSettings = Settings{
	ID: []Source{{Claim: "sub"}}, Account: []Source{{Claim: "org"}}, Tier: []Source{{Context: "plan_tier"}, {Claim: "plan"}},
	Claims: []string{"/billing/region", "role"}, Scopes: []string{"batch"}, Numbers: []Source{{Context: "limit"}},
}

func TestAKeyNamesItsCallerUnlessThereAreTwoIdentities(t *testing.T) {
	const ofAcme, ofGlobex, ofNone = `{"sub":"ann","org":"acme"}`, `{"sub":"bob","org":"globex"}`, `{"sub":"cy"}`
	for _, c := range []struct {
		keys, claims string
		fault        Reason
		want         string
	}{
		{"secret", "", "", "acme/ci acme pro "},
		{" bEaReR \t secret ", "", Malformed, "acme/ci acme pro "},
		{"Bearersecret", "", "", "acme/ci acme pro "},
		{"bearer_of_news", "", "", "acme/ci acme pro "},
		{"Bearer bearer_of_news", "", "", "acme/ci acme pro "},
		{"Secret", "", "", "  anonymous unknown_api_key"},
		{`Digest a="b", c="d"`, "", "", "  anonymous unknown_api_key"},
		{"", "", "", "  anonymous "},
		{"other", "", Expired, "  anonymous expired"},
		{"other", ofGlobex, "", "bob globex  "},
		{"secret", ofAcme, "", "ann acme pro "},
		{"secret", ofNone, "", "cy acme pro "},
		{"secret", ofGlobex, "", "bob globex  two_identities"},
		{"secret", `{"org":"globex"}`, "", " globex anonymous two_identities"},
		{"secret", "", KeyPending, "acme/ci acme pro key_pending"},
		{"secret\nsecret", "", "", "acme/ci acme pro two_identities"},
		{"\nsecret", "", "", "  anonymous two_identities"},
		{"other, Bearer secret", "", "", "  anonymous two_identities"},
		{strings.Repeat(",", 1000), "", "", "  anonymous two_identities"},
	} {
		evidence := Evidence{APIKeys: strings.Split(c.keys, "\n"), Claims: jsonscan.Value(c.claims), TokenFault: c.fault}
		who, why := NewResolver(planSettings).Identify(evidence, acmeOnly{Record{Account: "acme", Tier: "pro"}})
		if got := strings.Join([]string{who.ID, who.Account, who.Tier, string(why)}, " "); got != c.want || who.ByKey != (who.ID == "acme/ci") {
			t.Errorf("%.40q beside %s: got %q and ByKey %v, want %q", c.keys, c.claims, got, who.ByKey, c.want)
		}
	}
}

func TestATokenOfNoAccountLendsNoPlanToAKeysAccount(t *testing.T) {
	settings := planSettings
	settings.Numbers = []Source{{Claim: "limit"}}
	withoutAccounts := settings
	withoutAccounts.Account = nil
	for _, c := range []struct {
		settings Settings
		org      string
		keeps    bool
	}{{settings, `"acme"`, true}, {settings, "null", false}, {withoutAccounts, "null", true}} {
		evidence := Evidence{APIKeys: []string{"secret"}, Claims: jsonscan.Value(`{"sub":"cy","plan":"pro","limit":9,"org":` + c.org + `}`)}
		who, _ := NewResolver(c.settings).Identify(evidence, acmeOnly{Record{Account: "acme"}})
		if (who.Tier == "pro") != c.keeps || (len(who.Numbers) == 1) != c.keeps || who.Account != "acme" || who.BesideKey != "acme/ci" {
			t.Errorf("a token of %s, with the sources %v, gave %+v", c.org, c.settings.Account, who)
		}
	}
}

func TestARecordComesBeforeTheTokenAndTheContext(t *testing.T) {
	evidence := Evidence{
		Claims:  jsonscan.Value(`{"sub":"ann","org":"acme","role":"viewer","billing":{"region":"us"},"scope":"batch"}`),
		Context: jsonscan.Value(`{"plan_tier":"free","limit":5}`).Index(),
	}
	const head = `{"id":"ann","tier":`
	for claims, want := range map[string]string{
		``: head + `"free","claims":[{"n":"/billing/region","v":["us"]},{"n":"role","v":["viewer"]}],"account":"acme","scopes":["batch"],"numbers":[{"context":"limit","v":5}]}`,
		`{"sub":"eve","org":"globex","plan":"pro","role":[],"billing":{"region":"eu"},"scope":"read","limit":9}`: head + `"pro","claims":[{"n":"/billing/region","v":["eu"]}],"account":"acme","numbers":[{"context":"limit","v":9}]}`,
		`{"/billing/region":"eu"}`: head + `"free","claims":[{"n":"role","v":["viewer"]},{"n":"/billing/region","v":["eu"]}],"account":"acme","scopes":["batch"],"numbers":[{"context":"limit","v":5}]}`,
	} {
		who, _ := NewResolver(planSettings).Identify(evidence, acmeOnly{Record{Account: "acme", Claims: claims}})
		if (who.FromRecord != 0) != (claims != "") {
			t.Errorf("under %s, FromRecord is %b", claims, who.FromRecord)
		}
		who.FromRecord = 0
		if got, _ := json.Marshal(who); string(got) != want {
			t.Errorf("under %s:\n got %s\nwant %s", claims, got, want)
		}
	}
}
