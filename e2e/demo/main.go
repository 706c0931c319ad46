// Demo runs Valkey and two replicas, each the proxy in front of a small GraphQL server or the coprocessor of Hive
// Router, until it is interrupted, and prints commands to try. It serves bin/coprocessor unless COPROCESSOR names another.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"flag"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"text/template"

	"graphquota/e2e/hive"
	"graphquota/e2e/live"
	"graphquota/e2e/shop"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/router/routerfile"
	"graphquota/internal/testbed"
)

//go:embed guide.txt
var guideText string

// guide is what guide.txt is filled in with.
type guide struct {
	Routers, Ops []string
	Free, Pro    string
	// Policy is the path of the policy that is served.
	Policy     string
	BehindHive bool
}

func main() {
	router := flag.String("router", "proxy", "proxy for a small GraphQL server, or hive for Hive Router")
	if flag.Parse(); *router != "proxy" && *router != "hive" {
		log.Fatalf("there is no router %q: use proxy or hive", *router)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := testbed.Run(func(t testbed.T) {
		testbed.Must(t, template.Must(template.New("guide").Parse(guideText)).Execute(os.Stdout, start(t, *router == "hive")))
		<-ctx.Done()
	})
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func start(t testbed.T, behindHive bool) guide {
	root := testbed.Root(t)
	testbed.Must(t, os.Setenv("COPROCESSOR", cmp.Or(os.Getenv("COPROCESSOR"), filepath.Join(root, "bin", "coprocessor"))))
	testbed.Must(t, os.Setenv("VALKEY_URL", testbed.StartValkey(t).URL()))
	signer, err := devtoken.Open(t.TempDir())
	testbed.Must(t, err)

	g := guide{Free: live.Token(t, signer, "hobby-app", "free"), Pro: live.Token(t, signer, "acme", "pro"), BehindHive: behindHive}
	g.Policy = withTokens(t, filepath.Join(root, "e2e", "demo", "policy.yaml"), signer)
	startSidecar := func(flags ...string) *testbed.Sidecar {
		sidecar := testbed.StartSidecarWithFile(t, g.Policy, append(flags, consoleFlags()...)...)
		g.Ops = append(g.Ops, sidecar.OpsURL)
		return sidecar
	}
	for range 2 {
		if behindHive {
			options := hive.Options{KeySet: signer.KeySet, Proxying: routerfile.Proxying{Behind: []string{"legacy_pricing"}}, Settings: "websocket: {enabled: false}"}
			g.Routers = append(g.Routers, hive.StartWithSidecar(t, options, startSidecar))
		} else {
			g.Routers = append(g.Routers, shop.Start(t, signer.KeySet, startSidecar))
		}
	}
	startLive(t, signer, g.Routers, g.Ops)
	return g
}
