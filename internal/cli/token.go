package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"graphquota/internal/offline/devtoken"
)

// routerLeeway is how long after its expiry the router still accepts a token.
const routerLeeway = time.Minute

func init() { commands = append(commands, tokenCommand) }

type tokenFlags struct {
	dir, caller, tier, object, issuer, audience string
	pairs                                       []string
	ttl                                         time.Duration
}

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print a new operator's token, or a signed token for trying a router",
		Long: `With --operator, print a new token for the admin API and the console, and its entry for
the file of serve --operators.

Otherwise, print a signed token for trying a router. That is for development only.
The first run makes a private key and jwks.json in --dir. Point the router's JWKS URL
at that file (file:///...). Whoever can read the folder can then be any caller, so
never let a production router trust it.`,
		Example: `  coprocessor token --operator dana --role admin >> operators.yaml
  coprocessor token --caller acme --tier pro
  coprocessor token --caller acme --claims '{"groups": ["partner"], "tenant": 42}'
  coprocessor token --caller acme --ttl -1h`,
		Args: cobra.NoArgs,
	}
	var f tokenFlags
	flags := cmd.Flags()
	flags.StringVar(&f.dir, "dir", ".graphquota-dev", "the folder of the private key and jwks.json")
	flags.StringVar(&f.caller, "caller", "", "the caller's id, as the azp claim")
	flags.StringVar(&f.tier, "tier", "", "the tier claim")
	flags.StringArrayVar(&f.pairs, "claim", nil, "a string claim, as `NAME=VALUE`; repeat for several")
	flags.StringVar(&f.object, "claims", "", "claims of any type, as a `JSON` object; --caller, --tier and --claim win over it")
	flags.StringVar(&f.issuer, "issuer", devtoken.Issuer, "the iss claim")
	flags.StringVar(&f.audience, "audience", devtoken.Audience, "the aud claim")
	flags.DurationVar(&f.ttl, "ttl", 24*time.Hour, "how long the token lasts; a negative time makes an expired one")
	operator := flags.String("operator", "", "make the token of the operator with this `name`")
	role := flags.String("role", "admin", "the operator's role: admin or viewer")
	output := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if flags.Changed("operator") {
			return printOperator(cmd, *operator, *role, *output)
		} else if flags.Changed("role") {
			return misuse("--role needs --operator")
		}
		claims, err := f.claims(time.Now())
		if err != nil {
			return err
		}
		signer, err := devtoken.Open(f.dir)
		if err != nil {
			return err
		}
		token, err := signer.Sign(claims)
		if err != nil {
			return err
		}
		if *output == formatJSON {
			return writeJSON(cmd.OutOrStdout(), struct {
				Token  string          `json:"token"`
				JWKS   string          `json:"jwks"`
				Claims devtoken.Claims `json:"claims"`
			}{token, signer.KeySet, claims})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
		return err
	}
	return cmd
}

func (f *tokenFlags) claims(now time.Time) (devtoken.Claims, error) {
	ttl := f.ttl
	if ttl < 0 {
		ttl -= routerLeeway
	}
	claims := devtoken.NewClaims(now, ttl)
	claims.Set("iss", f.issuer)
	claims.Set("aud", f.audience)
	if f.object != "" {
		var given devtoken.Claims
		if err := json.Unmarshal([]byte(f.object), &given); err != nil || given == nil {
			return nil, misuse(`--claims is not a JSON object, such as '{"tenant": 42}'`)
		}
		maps.Copy(claims, given)
	}
	for _, pair := range f.pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, misuse(fmt.Sprintf("--claim %q is not NAME=VALUE", pair))
		}
		claims.Set(name, value)
	}
	if f.caller != "" {
		claims.Set("azp", f.caller)
	}
	if f.tier != "" {
		claims.Set("tier", f.tier)
	}
	return claims, nil
}
