package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
)

// maxStops keeps the critical path to a line or two.
const maxStops = 4

// stop is the time that the critical path spent on one object.
type stop struct {
	name string
	took time.Duration
}

// CriticalPath names the chain of operations that decided how long a run took:
//
//	Critical path 41s: Job shop/migrate 12s → Deployment shop/api 29s
//
// Of a long chain it names the slowest objects. The text has no final newline,
// and is empty if nothing ran.
func CriticalPath(p *plan.Plan, r *plan.Result) string {
	if p == nil || r == nil {
		return ""
	}
	path := p.CriticalPath(r)
	stops := stopsOf(p, path)
	if len(stops) == 0 {
		return ""
	}
	total := path[len(path)-1].Ended.Sub(path[0].Started)

	slowest := slices.Clone(stops)
	slices.SortStableFunc(slowest, func(a, b *stop) int { return cmp.Compare(b.took, a.took) })
	slowest = slowest[:min(len(slowest), maxStops)]
	var parts []string
	for _, s := range stops {
		if s == slowest[0] || slices.Contains(slowest, s) && s.took >= total/50 {
			parts = append(parts, text.CutMiddle(redact.Text(s.name), 70)+" "+text.Precise(s.took))
		}
	}
	line := fmt.Sprintf("Critical path %s: %s", text.Precise(total), strings.Join(parts, " → "))
	if left := len(stops) - len(parts); left > 0 {
		line += " (and " + text.Count(left, "shorter step") + ")"
	}
	return line
}

func stopsOf(p *plan.Plan, path []plan.Step) []*stop {
	byID := make(map[string]*operation.Operation, len(p.Operations))
	for i := range p.Operations {
		byID[p.Operations[i].ID] = &p.Operations[i]
	}
	var stops []*stop
	for _, s := range path {
		op := byID[s.Operation]
		if op == nil || op.Kind == operation.Barrier || s.Started.IsZero() {
			continue
		}
		name := op.String()
		if op.Resource.Kind != "" {
			name = op.Resource.String()
		}
		if len(p.Parts) > 0 && op.Target.Release != "" {
			name = diagram.ReleaseName(op.Target) + ": " + name
		}
		if len(stops) == 0 || stops[len(stops)-1].name != name {
			stops = append(stops, &stop{name: name})
		}
		stops[len(stops)-1].took += s.Ended.Sub(s.Started)
	}
	return stops
}
