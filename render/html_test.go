package render_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/planrun/planrun/render"
)

const (
	apiNode = `document.querySelector('.node[aria-label="Deployment shop/api"]:not(.stand-in)')`
	panel   = `document.getElementById("panel")`
)

func (b *browser) expect(expression string, wants ...string) {
	b.t.Helper()
	got := b.eval(expression)
	for _, want := range wants {
		if !strings.Contains(got, want) {
			b.t.Errorf("%s lacks %q:\n%s", expression, want, got)
		}
	}
}

// expectQuiet checks that the page asked for nothing but itself, and that neither
// its script nor its policy complained.
func (b *browser) expectQuiet() {
	b.t.Helper()
	for _, request := range b.events["Network.requestWillBeSent"][1:] {
		if !strings.Contains(request, `"url":"data:,"`) {
			b.t.Errorf("request: %s", request)
		}
	}
	for _, name := range []string{"Runtime.exceptionThrown", "Log.entryAdded"} {
		if len(b.events[name]) > 0 {
			b.t.Errorf("%s: %s", name, b.events[name])
		}
	}
}

func TestHTMLInChromium(t *testing.T) {
	b := startBrowser(t)
	page := graph(t, upgrade(), render.GraphOptions{Format: render.HTML})
	run := func(name, html string, test func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			outer := b.t
			defer func() { b.t = outer }()
			b.t = t
			b.open(html)
			test(t)
			b.expectQuiet()
		})
	}

	run("click", page, func(*testing.T) {
		b.drag(apiNode, 0)
		b.expect(panel+".innerText", "api.yaml:3", "image: api:1", "image: api:2", "planrun.dev/after\nedges.yaml:7", "reads the Secret")
		b.drag(`[...`+panel+`.querySelectorAll("button")].find(b => b.textContent == "ConfigMap shop/settings")`, 0)
		b.expect(panel+".innerText", "workers=8", "implied by a longer path\nmounts the ConfigMap too")
	})

	run("pan and zoom", page, func(t *testing.T) {
		start := b.box(apiNode)
		b.drag(apiNode, 120)
		if moved := b.box(apiNode).X - start.X; math.Abs(moved-120) > 1 {
			t.Errorf("a drag of 120 moved the graph by %v", moved)
		}
		b.expect(panel+".hidden", "true")
		b.call("Input.dispatchMouseEvent", params{"type": "mouseWheel", "x": 500, "y": 400, "deltaX": 0, "deltaY": -100})
		if b.box(apiNode).Width < start.Width*1.1 {
			t.Error("the wheel did not zoom in")
		}
		b.press("0")
		if got := b.box(apiNode); got != start {
			t.Errorf("fitted again at %v, want %v", got, start)
		}
	})

	run("keyboard", page, func(t *testing.T) {
		b.press("/")
		b.call("Input.insertText", params{"text": "DEPLOY shop"})
		b.expect(`document.getElementById("found").textContent`, "2 found")
		b.press("Enter")
		b.press("Enter")
		b.expect(panel+`.querySelector("h2").textContent`, "Deployment shop/web")
		b.press("Escape")
		b.expect(panel+".hidden", "true")
		for range 7 { // four buttons, the warnings and the stage come before the first node
			b.press("Tab")
		}
		before := b.box(apiNode)
		b.press("ArrowRight")
		if b.box(apiNode).X >= before.X {
			t.Error("the arrow key did not pan")
		}
		b.press("Enter")
		b.expect("document.activeElement.innerText", "Job shop/migrate", "pre-upgrade")
	})

	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": "dark"}}})
	run("themes", page, func(*testing.T) {
		const colours = `[getComputedStyle(document.body).backgroundColor, getComputedStyle(document.querySelector("#stage rect")).fill]`
		b.expect(colours, "rgb(13, 17, 23),rgb(13, 17, 23)")
		b.drag(`document.getElementById("theme")`, 0)
		b.expect(colours, "rgb(255, 255, 255),rgb(255, 255, 255)")
	})

	report := output(t, outputs(failedRun(upgrade(), apiWait, "connection refused"), "")["report.html"])
	run("report", report, func(t *testing.T) {
		b.expect("evidence.innerText", "Deployment shop/api", "exit code 1", "connection refused", "BackOff", "because of it: Deployment shop/web")
		b.expect("path.innerText", "Job shop/migrate 3.1s\nStatefulSet data/postgres 6.1s\nDeployment shop/api 14.1s")
		b.expect("failure.innerText", "Job shop/alert", "record revision 2 as failed")
		long, short := b.box(`timeline.querySelector("rect.failed")`), b.box(`timeline.querySelector("[title*=postgres] + td .wait")`)
		if math.Abs(long.Width/short.Width-14.04/6.04) > 0.05 || long.X < short.X+short.Width {
			t.Errorf("the bars are not to scale or in order: %v, %v", short, long)
		}
	})

	p := awkward()
	all := outputs(failedRun(p, p.Operations[13].ID, strings.Join(awkwardNames(), "")), "")
	for _, name := range []string{"graph.html", "report.html"} {
		run("awkward names in "+name, output(t, all[name]), func(*testing.T) {
			panels := `[...document.querySelectorAll(".node")].map(n => (n.dispatchEvent(new MouseEvent("click", {bubbles: true})), ` + panel + `.firstChild.nextSibling.textContent))`
			b.expect(panels, printable()...)
			b.expect(`document.querySelector(".warnings").textContent`, printable()...)
			b.expect(`"<" + [window.ran, document.scripts.length, document.images.length] + ">"`, "<,2,0>")
		})
	}

	run("search in groups", graph(t, large("waves", 4000), render.GraphOptions{Format: render.HTML}), func(*testing.T) {
		b.press("/")
		b.call("Input.insertText", params{"text": "app-1234"})
		b.press("Enter")
		b.expect(panel+".innerText", fmt.Sprintf("Members\nService team-%d/app-1234", 1234%7))
	})
}
