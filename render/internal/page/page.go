// Package page writes a graph or a report as one HTML file that makes no request.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"strings"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/render/internal/palette"
	"github.com/planrun/planrun/render/internal/scene"
	"github.com/planrun/planrun/render/internal/view"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Page is what a page shows.
type Page struct {
	// Graph is the view that Scene draws.
	Graph    *view.Graph
	Scene    *scene.Scene
	Warnings []string
	// Run is set for a report.
	Run *Run
}

// HTML gives the page. Its policy allows its own style and script, by their
// hashes, and nothing else: no request, and no script that a name might smuggle in.
func (p Page) HTML() (string, error) {
	t, err := template.New("page").Funcs(template.FuncMap{"text": redact.Text}).Parse(markup)
	if err != nil {
		return "", fmt.Errorf("read the page's template: %w", err)
	}
	css := style + palette.DarkCSS(".dark ")
	var b strings.Builder
	err = t.Execute(&b, struct {
		Page
		Policy  string
		Style   template.CSS
		Script  template.JS
		Picture template.HTML
		Data    data
	}{
		p,
		fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; base-uri 'none'; form-action 'none'", hash(css), hash(script)),
		template.CSS(css), template.JS(script), template.HTML(p.Scene.Inline()), dataOf(p.Graph),
	})
	if err != nil {
		return "", fmt.Errorf("write the page: %w", err)
	}
	return b.String(), nil
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
