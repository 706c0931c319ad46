//go:build console

package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"graphquota/internal/testbed"
)

// The widths of the window, in CSS pixels.
const phone, desk = 360, 1200

type step = chromedp.Action[chromedp.Void]

type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testbed.Tool(t, "chromium", "chromium-browser", "google-chrome")), chromedp.StartTimeout(2 * testbed.Patience),
		chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
	}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium does not start as root without it.
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*testbed.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	testbed.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(phone, 800)))
	return b
}

func evaluate[Result any](b browser, script string) Result {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[Result](script))
	testbed.Must(b.t, err)
	return result
}

// text is what the page says, with each run of white space as one space.
func (b browser) text() string {
	b.t.Helper()
	return strings.Join(strings.Fields(evaluate[string](b, "document.body.innerText")), " ")
}

// cutOff lists what is wider than the window, or than its box. The body has no margin once the style has loaded.
const cutOff = `[...document.querySelectorAll('html, .card, .scroll, .banner, .facts, .stack td')]
	.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.tagName + ': ' + e.innerText.slice(0, 60))
	.concat(getComputedStyle(document.body).margin === '0px' ? [] : ['no style'])`

// open takes steps that lead to another page, which must fit a phone.
func (b browser) open(steps ...step) browser {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	testbed.Must(b.t, err)
	if cut := evaluate[[]string](b, cutOff); len(cut) > 0 {
		b.t.Errorf("%s has parts that are cut off: %q", evaluate[string](b, "location.href"), cut)
	}
	return b
}

func (b browser) click(selector string) browser {
	b.t.Helper()
	return b.open(chromedp.Click(selector))
}

// fill gives the fields their values, which are listed in turn, and sends the form of the last one.
func (b browser) fill(pairs ...string) browser {
	b.t.Helper()
	var steps []step
	for i := 0; i < len(pairs); i += 2 {
		steps = append(steps, chromedp.SetValue(pairs[i], pairs[i+1]))
	}
	return b.open(append(steps, chromedp.SendKeys(pairs[len(pairs)-2], "\r"))...)
}

// says fails the test unless the page has each text. One that begins with ! must be absent.
func (b browser) says(texts ...string) browser {
	b.t.Helper()
	page := b.text()
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(page, text) == absent {
			b.t.Fatalf("the page has %q: %t\n%s", text, absent, page)
		}
	}
	return b
}

// await loads a page until it has a text, since replicas share what they have seen in the background.
func (b browser) await(address, text string) browser {
	b.t.Helper()
	testbed.Eventually(b.t, fmt.Sprintf("%s to say %q", address, text), func() bool {
		return strings.Contains(b.open(chromedp.Navigate(address)).text(), text)
	})
	return b
}

// awaitText waits for a page that may come from the browser's memory, with no response.
func (b browser) awaitText(text string) {
	b.t.Helper()
	testbed.Eventually(b.t, "the page to say "+text, func() bool {
		page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText")) // It fails while the page changes.
		return strings.Contains(page, text)
	})
}

// cookie is the session's, as in a Cookie header.
func (b browser) cookie() string {
	b.t.Helper()
	found, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	testbed.Must(b.t, err)
	return found.Cookies[0].Name + "=" + found.Cookies[0].Value
}

// shoot saves the page at both widths, if SCREENSHOTS names a folder.
func (b browser) shoot(name string) browser {
	b.t.Helper()
	folder := os.Getenv("SCREENSHOTS")
	if folder == "" {
		return b
	}
	for _, width := range []int64{desk, phone} {
		testbed.Must(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 800)))
		image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		testbed.Must(b.t, err)
		testbed.Must(b.t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d.png", name, width)), image, 0o600))
	}
	return b
}
