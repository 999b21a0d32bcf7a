package render_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render"
)

const (
	apiNode = `document.querySelector('.node[aria-label="Deployment shop/api"]:not(.stand-in)')`
	panel   = `document.getElementById("panel")`
)

func card(label string) string {
	return fmt.Sprintf(`document.querySelector('.shown .node[aria-label=%q]:not(.stand-in)')`, label)
}

// lit gives the labels of the cards that are not faded.
const lit = `[...document.querySelectorAll(".shown .node:not(.faint)")].map(n => n.ariaLabel).join()`

func (b *browser) expectNo(expression string, unwanted ...string) {
	b.t.Helper()
	got := b.eval(expression)
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			b.t.Errorf("%s has %q:\n%.2000s", expression, text, got)
		}
	}
}

// run opens a page, and runs a subtest on it.
func (b *browser) run(name, html string, test func(t *testing.T)) {
	outer := b.t
	outer.Run(name, func(t *testing.T) {
		defer func() { b.t = outer }()
		b.t = t
		b.open(html)
		test(t)
		b.expectQuiet()
	})
}

func reportHTML(t *testing.T, r plan.Report) string {
	t.Helper()
	return output(t, outputs(r, "")["report.html"])
}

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
	run := b.run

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
		if got := b.find("DEPLOY shop"); got != "2 found\nDeployment shop/api update\nDeployment shop/web create" {
			t.Errorf("the matches: %q", got)
		}
		b.press("ArrowDown")
		b.press("Enter")
		b.expect(`document.activeElement.querySelector("h2").textContent`, "Deployment shop/web")
		b.press("Escape")
		b.expect(`[`+panel+`.hidden, document.activeElement.id, results.hidden]`, "true,search,false")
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
		long, short := b.box(`timeline.querySelector("rect.failed")`), b.box(`timeline.querySelector("[title*=postgres] .wait")`)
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
		b.expect(panel+".innerText", fmt.Sprintf("Service team-%d/app-1234", 1234%7), "app-1234.yaml:3")
		b.expect(`document.querySelector(".chosen").textContent`, "Service (")
	})

	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": "light"}}})
	testSearch(b)
	testPanel(b)
	testFailures(b)
	testStack(b)
	testPhone(b)
}

func testSearch(b *browser) {
	b.run("search by a card's word", reportHTML(b.t, failedRun(upgrade(), apiWait, "")), func(t *testing.T) {
		for query, want := range map[string]string{
			"failed deploy": "1 found\nDeployment shop/api", "skipped": "5 found", "update": "2 found", "adopt,repair": "2 found", "nothing": "0 found",
			"statefulsets/data/postgres": "1 found", "statefulsets/shop/postgres": "0 found", "cm.v1/settings": "1 found", "cm.apps/settings": "0 found",
		} {
			if got := b.find(query); !strings.HasPrefix(got, want) {
				t.Errorf("%s: %q", query, got)
			}
		}
	})
	b.t.Run("kube-prometheus", func(t *testing.T) {
		defer func(outer *testing.T) { b.t = outer }(b.t)
		b.t = t
		p := bundle(t, "kube-prometheus")
		b.run("search", graph(t, p, render.GraphOptions{Format: render.HTML}), func(t *testing.T) {
			for query, want := range map[string]string{"Deployment/grafana": "1 found", "deploy.apps/monitoring/grafana": "1 found", "grafana": "42 found"} {
				if got := b.find(query); !strings.HasPrefix(got, want+"\nDeployment monitoring/grafana") {
					t.Errorf("%s: %.200q", query, got)
				}
			}
			b.find("grafana")
			b.shoot("prometheus-search")
			b.press("Enter")
			b.shoot("prometheus-panel")
			b.eval(panel + ".scrollTop = 300")
			b.expect(panel+".scrollTop", "300")
			b.find("CustomResourceDefinition/servicemonitors")
			b.press("Enter")
			b.expect(`"<" + `+panel+`.scrollTop`, "<0")
		})
		b.run("timeline", reportHTML(t, failedRun(p, "track-readiness/apps/Deployment/monitoring/prometheus-operator", "x")), func(*testing.T) {
			b.shoot("prometheus-report")
			const row = `timeline.querySelector("[title$='grafana-dashboard-k8s-resources-workloads-namespace']")`
			b.eval(row + `.scrollIntoView({block: "center"})`)
			b.expect(`[...timeline.querySelectorAll(".name")].every(n => n.scrollWidth <= n.clientWidth)`, "true")
			b.expect(`axis.getBoundingClientRect().top == document.querySelector("header").offsetHeight`, "true")
			b.drag(row+".firstChild", 0)
			b.expect(panel+`.querySelector("h2").textContent`, "workloads-namespace")
			b.shoot("prometheus-timeline")
		})
	})
}

func testPanel(b *browser) {
	b.run("the panel moves and covers nothing", graph(b.t, upgrade(), render.GraphOptions{Format: render.HTML}), func(t *testing.T) {
		for _, label := range []string{"ConfigMap shop/settings", "Deployment shop/web", "CronJob shop/report"} {
			before := b.box(card(label))
			b.doubleClick(card(label))
			b.expect(panel+`.querySelector("h2").textContent`, label)
			if got := b.box(card(label)); got != before {
				t.Errorf("%s moved from %v to %v", label, before, got)
			}
			b.expect(fmt.Sprintf(`document.elementFromPoint(%f, %f).closest(".node").ariaLabel`, before.X+before.Width/2, before.Y+before.Height/2), label)
			b.press("Escape")
		}
	})
}

func testFailures(b *browser) {
	b.run("real logs and the rollback", reportHTML(b.t, crashedShop(b.t)), func(t *testing.T) {
		b.shoot("shop-report")
		b.expect(`document.querySelector("header").innerText`, "failed", "then the rollback succeeded", "s in all")
		b.expect("evidence.innerText", "Job shop/migrate", "last log lines:\n    ")
		b.expect("failure.innerText", "Failure plan", "Job shop/alert", "Rollback")
		b.expect("timeline.innerText", "rollback: ")
		b.eval("stage.scrollIntoView()")
		b.drag(card("Job shop/migrate"), 0)
		b.expect(lit, "Deployment shop/api", "Deployment shop/web", "Job shop/alert")
		b.expect(panel+".innerText", "last log lines", "Blocks", "Failure plan", "Rollback")
		if title, head := b.box(panel+`.querySelector("h2")`), b.box(`document.querySelector("header")`); title.Y < head.Y+head.Height {
			t.Errorf("the header at %v covers the panel's title at %v", head, title)
		}
		b.shoot("shop-failed")
		b.eval("timeline.scrollIntoView()")
		b.press("Escape")
		b.shoot("shop-timeline")
	})

	const service = "track-readiness Service shop/api"
	r := failedRun(upgrade(), apiWait, "connection refused")
	r.Result = timed(r.Plan, r.Result.Started, apiWait, service)
	b.run("several failures", reportHTML(b.t, r), func(*testing.T) {
		b.expect(`evidence.querySelectorAll("article").length`, "2")
		for _, fault := range []string{"first", "last"} {
			b.drag(`evidence.querySelector("article:`+fault+`-of-type button")`, 0)
			b.expect(lit, "Deployment shop/web", "Widget shop/banner", "CronJob shop/report", "Job shop/alert", "record revision 2 as failed")
			b.expectNo(lit, "ServiceAccount")
		}
		b.find("widget")
		b.press("Enter")
		b.expect(panel+".innerText", "Not started because of\nDeployment shop/api", "Service shop/api create, failed", "create: skipped, because Deployment shop/api failed")
		b.expectNo(panel+".innerText", "track-readiness Deployment", "Dry run")
	})

	r = failedRun(upgrade(), apiWait, "")
	for i := range r.Result.Steps {
		if step := &r.Result.Steps[i]; step.Outcome == plan.Failed {
			step.Outcome, step.Error, step.Evidence = plan.Cancelled, "interrupted", nil
		}
	}
	b.run("a cancelled run", reportHTML(b.t, r), func(*testing.T) {
		b.expect(`document.querySelector("header").innerText`, "cancelled", "26.5s in all")
		b.drag(`evidence.querySelector("button")`, 0)
		b.expect(lit, "CronJob shop/report", "Job shop/alert")
		b.find("cronjob")
		b.press("Enter")
		b.expect(panel+".innerText", "because Deployment shop/api did not finish")
	})
}

func testStack(b *browser) {
	b.run("stack", reportHTML(b.t, failedStack()), func(*testing.T) {
		b.expect("evidence.innerText", "staging/api: Deployment apps/api", "prod/db: Deployment apps/db")
		b.expect("path.innerText", "staging/db: Deployment apps/db", "staging/api: Deployment apps/api")
		b.expect(`[...timeline.querySelectorAll("summary .name")].map(n => n.innerText + n.closest("details").open)`, "◆ staging/apitrue", "prod/dbfalse")
		b.eval("stage.scrollIntoView()")
		b.drag(card("release staging/api"), 0)
		b.expect(lit, "release prod/db", "release prod/api")
		b.expectNo(lit, "docs", "Deployment")
		b.shoot("stack")
		b.doubleClick(card("release staging/docs"))
		b.drag(card("Deployment apps/docs"), 0)
		b.expect(panel+".innerText", "docs:2", "staging/db: Secret apps/db inferred")
		b.shoot("stack-release")
		b.drag(`document.getElementById("back")`, 0)
		b.expect(lit, "release prod/api")
		b.find("deployment/db prod")
		b.press("Enter")
		b.expect(`document.querySelector(".shown").textContent`, "Upgrade db in apps on prod")
		b.expect(panel+".innerText", "because staging/api: Deployment apps/api failed")
	})
}

func testPhone(b *browser) {
	b.call("Emulation.setDeviceMetricsOverride", params{"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": true})
	b.call("Emulation.setTouchEmulationEnabled", params{"enabled": true})
	b.run("phone", reportHTML(b.t, crashedShop(b.t)), func(t *testing.T) {
		b.shoot("phone-top")
		b.expect("document.documentElement.scrollWidth", "390")
		b.eval(`stage.scrollIntoView({block: "center"})`)
		job := card("Job shop/migrate")
		before, top := b.box(job), b.box("stage")
		b.touch([4]float64{150, 400, -50, 0}, [4]float64{250, 400, 50, 0})
		if got := b.box(job).Width / before.Width; math.Abs(got-2) > 0.3 || b.box("stage") != top {
			t.Errorf("a pinch to twice the span zoomed by %v, or moved the page", got)
		}
		b.press("0")
		b.drag(job, 0)
		if got := b.box(panel); got.Width != 390 {
			t.Errorf("the panel is at %v", got)
		}
		b.shoot("phone-panel")
		b.press("Escape")
		b.touch([4]float64{200, 450, 0, -150})
		if got := b.box("stage"); got.Y > top.Y-100 {
			t.Errorf("a swipe scrolled the page from %v to %v", top.Y, got.Y)
		}
		b.eval("timeline.scrollIntoView()")
		b.shoot("phone-timeline")
	})
}
