package render_test

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

var screenshots = flag.String("screenshots", "", "save what the browser tests see in this directory")

// browser drives a headless Chromium over its DevTools pipe.
type browser struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	session string
	calls   int
	// events holds the parameters of each event so far, by its name.
	events map[string][]string
}

type params = map[string]any

func startBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil || runtime.GOOS == "windows" {
		t.Skip("needs chromium on PATH, and a system that can pass it a pipe")
	}
	// Not t.TempDir: Chromium's helpers may still be writing when the test ends.
	profile, err := os.MkdirTemp("", "planrun-chromium")
	check(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--remote-debugging-pipe", "--window-size=1400,900", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	theirIn, in, err := os.Pipe()
	check(t, err)
	out, theirOut, err := os.Pipe()
	check(t, err)
	const limit = 8 * time.Minute
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	check(t, cmd.Start())
	check(t, theirIn.Close())
	check(t, theirOut.Close())
	check(t, out.SetReadDeadline(time.Now().Add(limit)))
	t.Cleanup(func() {
		_ = in.Close() // Chromium exits when its pipe closes.
		_ = cmd.Wait()
		cancel()
		_ = out.Close()
		_ = os.RemoveAll(profile)
	})

	b := &browser{t: t, in: in, out: bufio.NewReader(out), events: map[string][]string{}}
	var target struct{ TargetID, SessionID string }
	decode(t, b.call("Target.createTarget", params{"url": "about:blank"}), &target)
	decode(t, b.call("Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}), &target)
	b.session = target.SessionID
	for _, domain := range []string{"Page", "Network", "Runtime", "Log"} {
		b.call(domain+".enable", params{})
	}
	b.call("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	return b
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read takes one message, and gives its result if it answers the last call.
func (b *browser) read() (result string) {
	b.t.Helper()
	data, err := b.out.ReadString(0)
	check(b.t, err)
	var message struct {
		ID                    int
		Method                string
		Result, Params, Error json.RawMessage
	}
	decode(b.t, data[:len(data)-1], &message)
	if message.Error != nil {
		b.t.Fatalf("Chromium: %s", message.Error)
	}
	if message.ID == b.calls {
		return string(message.Result)
	}
	b.events[message.Method] = append(b.events[message.Method], string(message.Params))
	return ""
}

func (b *browser) call(method string, p params) (result string) {
	b.t.Helper()
	b.calls++
	message := params{"id": b.calls, "method": method, "params": p}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	data, err := json.Marshal(message)
	check(b.t, err)
	_, err = b.in.Write(append(data, 0))
	check(b.t, err)
	for result == "" {
		result = b.read()
	}
	return result
}

func (b *browser) open(html string) {
	b.t.Helper()
	file := filepath.Join(b.t.TempDir(), "page.html")
	check(b.t, os.WriteFile(file, []byte(html), 0o600))
	clear(b.events)
	b.call("Page.navigate", params{"url": (&url.URL{Scheme: "file", Path: file}).String()})
	for len(b.events["Page.loadEventFired"]) == 0 {
		b.read()
	}
}

// eval gives an expression's value as a string, once the page has drawn what it was told.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var got struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	decode(b.t, b.call("Runtime.evaluate", params{
		"expression":   "new Promise(r => requestAnimationFrame(() => setTimeout(r))).then(() => String(" + expression + "))",
		"awaitPromise": true,
	}), &got)
	if got.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, got.ExceptionDetails)
	}
	return got.Result.Value
}

type box struct{ X, Y, Width, Height float64 }

func (b *browser) box(element string) (r box) {
	b.t.Helper()
	decode(b.t, b.eval("JSON.stringify("+element+".getBoundingClientRect())"), &r)
	return r
}

// drag presses the mouse on an element, moves it by dx and lets go; zero makes a click.
func (b *browser) drag(element string, dx float64) {
	b.t.Helper()
	r := b.box(element)
	for i, kind := range []string{"mousePressed", "mouseMoved", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", params{
			"type": kind, "x": r.X + r.Width/2 + dx*float64(min(i, 1)), "y": r.Y + r.Height/2, "button": "left", "clickCount": 1,
		})
	}
}

// doubleClick clicks twice at the place where the element is before the first click.
func (b *browser) doubleClick(element string) {
	b.t.Helper()
	r := b.box(element)
	for i, kind := range []string{"mousePressed", "mouseReleased", "mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", params{"type": kind, "x": r.X + r.Width/2, "y": r.Y + r.Height/2, "button": "left", "clickCount": 1 + i/2})
	}
}

// touch puts fingers down and lifts them after a move. Each is x, y, dx and dy.
func (b *browser) touch(fingers ...[4]float64) {
	b.t.Helper()
	for step := range 6 {
		var points []params
		for id, f := range fingers {
			points = append(points, params{"id": id, "x": f[0] + f[2]*float64(step)/5, "y": f[1] + f[3]*float64(step)/5})
		}
		b.call("Input.dispatchTouchEvent", params{"type": []string{"touchStart", "touchMove"}[min(step, 1)], "touchPoints": points})
		b.eval("0")
	}
	b.call("Input.dispatchTouchEvent", params{"type": "touchEnd", "touchPoints": []params{}})
}

// find types into the search box, and gives the list's text.
func (b *browser) find(query string) string {
	b.t.Helper()
	b.eval("document.activeElement.blur()")
	b.press("/")
	b.call("Input.insertText", params{"text": query})
	return b.eval("results.innerText")
}

// shoot saves a screenshot, if -screenshots names a directory.
func (b *browser) shoot(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	b.eval("0")
	var shot struct{ Data []byte }
	decode(b.t, b.call("Page.captureScreenshot", params{}), &shot)
	check(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), shot.Data, 0o600))
}

func (b *browser) press(key string) {
	b.t.Helper()
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", params{"type": kind, "key": key, "windowsVirtualKeyCode": map[string]int{"Tab": 9, "Enter": 13}[key]})
	}
}
