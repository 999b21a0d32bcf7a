package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
	"github.com/planrun/planrun/resource"
)

// link is one object's wait for another. Edges lead back from it, through any barriers.
type link struct {
	Resource resource.ID `json:"resource"`
	WaitsFor resource.ID `json:"waitsFor"`
	// Until is the kind of the operation on WaitsFor that must end.
	Until operation.Kind `json:"until"`
	Edges []plan.Edge    `json:"edges"`
	// subject and object name the two, with their releases in a plan for many.
	subject, object string
}

// Why writes the shortest chain of reasons by which a waits for b or, if only
// the reverse holds, b for a. [JSON] has "waits", which is about a and b as given,
// and "chain". The drawn formats show the chain's objects. A selector that
// matches no operation is an error that matches [resource.ErrInvalid].
func Why(w io.Writer, p *plan.Plan, a, b resource.Selector, opts GraphOptions) error {
	if err := opts.check(p, nil); err != nil {
		return err
	}
	for _, s := range []resource.Selector{a, b} {
		if len(p.Find(s)) == 0 {
			return invalid(redact.Text(s.String()) + " matches no operation of the plan")
		}
	}
	edges := p.Chain(b, a)
	waits := edges != nil
	if !waits {
		edges = p.Chain(a, b)
	}
	chain := linksOf(p, edges)
	switch cmp.Or(opts.Format, Text) {
	case JSON:
		return text.WriteJSON(w, struct {
			Waits bool   `json:"waits"`
			Chain []link `json:"chain"`
		}{waits, chain}, "  ")
	case Text:
		return writeText(w, whyText(redact.Text(a.String()), redact.Text(b.String()), waits, chain, text.Painter(opts.Color)))
	}
	on := lo.Keyify(lo.FlatMap(edges, func(e plan.Edge, _ int) []string { return []string{e.From, e.To} }))
	part := *p
	part.Edges, part.Changes, opts.Focus = edges, nil, []resource.Selector{a, b}
	part.Operations = lo.Filter(p.Operations, func(op operation.Operation, _ int) bool {
		return lo.HasKey(on, op.ID) || op.Resource.Kind != "" && !op.Kind.Waits() && (a.Matches(op.Resource) || b.Matches(op.Resource))
	})
	return Graph(w, &part, opts)
}

// linksOf follows a chain of edges from its last to its first, and leaves out the steps within one object.
func linksOf(p *plan.Plan, edges []plan.Edge) []link {
	byID := lo.KeyBy(p.Operations, func(op operation.Operation) string { return op.ID })
	name := func(op operation.Operation) string {
		if len(p.Parts) > 0 {
			return redact.Text(op.Resource.String()) + " of release " + diagram.ReleaseName(op.Target)
		}
		return redact.Text(op.Resource.String())
	}
	chain, next := []link{}, link{}
	for _, e := range slices.Backward(edges) {
		from, to := byID[e.From], byID[e.To]
		if next.Edges == nil {
			next.Resource, next.subject = to.Resource, name(to)
		}
		if next.Edges = append(next.Edges, e); from.Resource.Kind == "" {
			continue
		}
		if next.WaitsFor, next.Until, next.object = from.Resource, from.Kind, name(from); next.object != next.subject {
			chain = append(chain, next)
		}
		next = link{}
	}
	return chain
}

func whyText(a, b string, waits bool, chain []link, paint text.Painter) string {
	if len(chain) == 0 {
		return fmt.Sprintf("%s does not wait for %s, nor the other way round.\n", a, b)
	}
	var out strings.Builder
	if !waits {
		fmt.Fprintf(&out, "%s does not wait for %s. It is the other way round:\n\n", a, b)
	}
	out.WriteString(paint.Paint(text.Bold, chain[0].subject) + "\n")
	written := map[operation.Kind]string{operation.Create: "created", operation.Update: "updated", operation.Delete: "deleted"}
	for i, l := range chain {
		fmt.Fprintf(&out, "%swaits for %s to be %s\n", lo.Ternary(i == 0, "", "which "), paint.Paint(text.Bold, l.object), cmp.Or(l.Until.Goal(), written[l.Until], "written"))
		for _, reason := range lo.UniqMap(l.Edges, func(e plan.Edge, _ int) string {
			reason := diagram.Reason{Text: e.Reason, Source: e.Source.String()}.String()
			return string(cmp.Or(e.Origin, plan.Structural)) + ": " + reason
		}) {
			out.WriteString("    " + paint.Paint(text.Dim, redact.Text(strings.Replace(reason, string(plan.Structural), "order of the run", 1))) + "\n")
		}
	}
	return out.String()
}
