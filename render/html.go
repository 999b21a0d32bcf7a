package render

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
	//go:embed page/page.html
	markup string
	//go:embed page/page.css
	style string
	//go:embed page/camera.js
	cameraScript string
	//go:embed page/panel.js
	panelScript string
	//go:embed page/search.js
	searchScript string
)

// htmlPage is what a page shows.
type htmlPage struct {
	// Graph is the whole diagram. The page folds it where it is too large to draw.
	Graph    *diagram.Graph
	Warnings []string
	// pageRun is set for a report.
	Run *pageRun
}

// Write writes the page. Its policy allows its own style and script, by their
// hashes, and nothing else: no request, and no script that a name might smuggle in.
func (p htmlPage) Write(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{"text": redact.Text}).Parse(markup)
	if err != nil {
		return fmt.Errorf("read the page's template: %w", err)
	}
	css, script := style+picture.DarkCSS(".dark "), "'use strict';{\n"+cameraScript+panelScript+searchScript+"}"
	content := struct {
		htmlPage
		Policy   string
		Style    template.CSS
		Script   template.JS
		Pictures []template.HTML
		Data     *data
		Report   *report
	}{
		htmlPage: p, Style: template.CSS(css), Script: template.JS(script),
		Policy: fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; base-uri 'none'; form-action 'none'", hash(css), hash(script)),
	}
	folded := p.Graph.Sheets()
	for i, sheet := range folded {
		folded[i] = sheet.Fold(picture.Limits())
		drawn, err := picture.Draw(folded[i])
		if err != nil {
			return err
		}
		content.Pictures = append(content.Pictures, template.HTML(drawn.Inline()))
	}
	if content.Data = dataOf(p.Graph, folded); p.Run != nil {
		content.Report = reportOf(*p.Run, p.Graph, content.Data)
	}
	if err := t.Execute(w, content); err != nil {
		return fmt.Errorf("write the page: %w", err)
	}
	return nil
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
