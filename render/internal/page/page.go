// Package page writes a graph or a report as one HTML file that makes no request.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/render/internal/diagram"
	"github.com/planrun/planrun/render/internal/picture"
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
	// Graph is the view that Picture draws.
	Graph    *diagram.Graph
	Picture  *picture.Picture
	Warnings []string
	// Run is set for a report.
	Run *Run
}

// Write writes the page. Its policy allows its own style and script, by their
// hashes, and nothing else: no request, and no script that a name might smuggle in.
func (p Page) Write(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{"text": redact.Text}).Parse(markup)
	if err != nil {
		return fmt.Errorf("read the page's template: %w", err)
	}
	css := style + picture.DarkCSS(".dark ")
	err = t.Execute(w, struct {
		Page
		Policy  string
		Style   template.CSS
		Script  template.JS
		Drawing template.HTML
		Data    data
	}{
		p,
		fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; base-uri 'none'; form-action 'none'", hash(css), hash(script)),
		template.CSS(css), template.JS(script), template.HTML(p.Picture.Inline()), dataOf(p.Graph),
	})
	if err != nil {
		return fmt.Errorf("write the page: %w", err)
	}
	return nil
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
