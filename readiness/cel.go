package readiness

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// costLimit is the one that the API server puts on a validation rule.
const costLimit = 1_000_000

// environment is built on first use, so that a run without expressions does not pay for it.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(
		cel.Variable("self", object), cel.Variable("metadata", object),
		cel.Variable("spec", cel.DynType), cel.Variable("status", cel.DynType),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(),
	)
})

// CEL makes a rule of two expressions, either of which may be empty. They see
// the object as self, and its parts as metadata, spec and status.
//
// failedWhen is asked first. Without readyWhen, the built-in rule says when the
// object is ready. An expression that reads a missing field is not true yet,
// and neither is asked while status.observedGeneration is behind. The error
// matches [resource.ErrInvalid].
func CEL(readyWhen, failedWhen string) (Rule, error) {
	e, err := compileBoth(readyWhen, failedWhen)
	if err == nil && e.ready == nil && e.failed == nil {
		err = errors.New("a rule needs a ready-when or a failed-when expression")
	}
	if err != nil {
		return nil, resource.Problems{{Message: err.Error()}}
	}
	return e.over(func(object *unstructured.Unstructured) Verdict {
		return builtin(object.GroupVersionKind().GroupKind())(object.Object)
	}), nil
}

type expressions struct{ ready, failed *expression }

func compileBoth(readyWhen, failedWhen string) (e expressions, err error) {
	if e.ready, err = compile("ready-when", readyWhen); err == nil {
		e.failed, err = compile("failed-when", failedWhen)
	}
	return e, err
}

// over returns a rule that leaves readiness to fallback if no expression decides it.
func (e expressions) over(fallback Rule) Rule {
	return func(object *unstructured.Unstructured) Verdict {
		o := fields.Map(object.Object)
		if o.Stale() {
			return unobserved(o)
		}
		if e.failed != nil {
			if v := e.failed.judge(o, Failed); v.State == Failed {
				return v
			}
		}
		if e.ready == nil {
			return fallback(object)
		}
		return e.ready.judge(o, Ready)
	}
}

type expression struct {
	name, text string
	program    cel.Program
}

// compile returns nil for an empty text.
func compile(name, text string) (*expression, error) {
	if text == "" {
		return nil, nil
	}
	env, err := environment()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	ast, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s: %s (at %d:%d of the expression)", name, first.Message,
			max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1)
	}
	if out := ast.OutputType(); !out.IsExactType(cel.BoolType) && !out.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("%s: the expression gives %s, not true or false", name, out)
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &expression{name: name, text: strings.Join(strings.Fields(text), " "), program: program}, nil
}

// judge gives ifTrue when the expression holds, Failed when it cannot work, and else Progressing.
func (e *expression) judge(o fields.Map, ifTrue State) Verdict {
	variables := map[string]any{"self": map[string]any(o)}
	for _, part := range []string{"metadata", "spec", "status"} {
		if variables[part] = o[part]; o[part] == nil {
			variables[part] = map[string]any{}
		}
	}
	out, _, err := e.program.Eval(variables)
	if err != nil {
		if strings.Contains(err.Error(), "cost limit exceeded") {
			return failed("%s is too costly to evaluate: %s", e.name, e.text)
		}
		return progressing("waiting for %s (%v)", e.text, err)
	}
	switch holds, isBool := out.Value().(bool); {
	case holds:
		return Verdict{ifTrue, e.name + " holds: " + e.text}
	case !isBool && out.Type() != cel.NullType:
		return failed("%s gives %s, not true or false: %s", e.name, out.Type().TypeName(), e.text)
	}
	return progressing("waiting for %s", e.text)
}
