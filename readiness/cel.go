package readiness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// environment is built on first use, so that a run without expressions does not pay for it.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(
		cel.Variable("self", object), cel.Variable("metadata", object),
		cel.Variable("spec", cel.DynType), cel.Variable("status", cel.DynType),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(), cel.RegexProgramSizeLimit(regexLimit),
	)
})

// CEL makes a rule of two expressions, either of which may be empty. They see
// the object as self, and its parts as metadata, spec and status.
//
// failedWhen is asked first. Without readyWhen, the built-in rule says when the
// object is ready. An expression that reads a missing field is not true yet,
// and neither is asked while status.observedGeneration is behind. One that
// mixes types, or costs too much, fails the object. The error matches
// [resource.ErrInvalid].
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
		var undecided Verdict
		if e.failed != nil {
			if undecided = e.failed.judge(o, Failed); undecided.State == Failed {
				return undecided
			}
		}
		var v Verdict
		if e.ready == nil {
			v = fallback(object)
		} else {
			v = e.ready.judge(o, Ready)
		}
		// No object passes while it is not known whether it has failed.
		if v.State.Passes() && undecided.State != "" {
			return undecided
		}
		return v
	}
}

type expression struct {
	name, text string
	program    cel.Program
	// traced keeps the value of each step. cel-go cannot limit the cost of such a
	// program, so it runs only on input that program has finished with.
	traced cel.Program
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
	program, err := env.Program(ast, limits(env)...)
	traced, tracedErr := env.Program(ast, cel.EvalOptions(cel.OptTrackState))
	if err := cmp.Or(err, tracedErr); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &expression{name: name, text: strings.Join(strings.Fields(text), " "), program: program, traced: traced}, nil
}

// judge gives ifTrue when the expression holds, Failed when it can never work,
// and Progressing when a value that may yet change keeps it from an answer. When it
// is false, or reads a missing field, a failed-when expression gives the zero Verdict.
func (e *expression) judge(o fields.Map, ifTrue State) Verdict {
	out, err := e.evaluate(o)
	if mistyped(err) {
		// A null is a field that has not been set yet, but CEL calls it a wrong type.
		out, err = e.evaluate(withoutNulls(map[string]any(o)).(map[string]any))
	}
	waiting := progressing("waiting for %s", e.text)
	switch {
	case tooCostly(err):
		return failed("%s is too costly to evaluate: %s", e.name, e.text)
	case mistyped(err):
		return failed("%s mixes types that do not go together (%v); convert with int() or string(): %s", e.name, err, e.text)
	case missing(err):
		waiting.Reason += " (" + err.Error() + ")"
	case err != nil:
		return Verdict{Progressing, fields.Explain(e.name+" cannot be evaluated: "+e.text, err.Error())}
	case out == types.True:
		return Verdict{ifTrue, e.name + " holds: " + e.text}
	case out != types.False && out.Type() != cel.NullType:
		return failed("%s gives %s, not true or false: %s", e.name, out.Type().TypeName(), e.text)
	}
	if ifTrue == Failed {
		return Verdict{}
	}
	return waiting
}

func (e *expression) evaluate(o fields.Map) (ref.Val, error) {
	variables := map[string]any{"self": map[string]any(o)}
	for _, part := range []string{"metadata", "spec", "status"} {
		if variables[part] = o[part]; o[part] == nil {
			variables[part] = map[string]any{}
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	out, _, err := e.program.ContextEval(ctx, variables)
	if !missing(err) {
		return out, err
	}
	// Of two errors in "a || b" CEL reports the first, and a missing field must not hide the other.
	_, details, _ := e.traced.Eval(variables)
	for _, id := range slices.Sorted(slices.Values(details.State().IDs())) {
		value, _ := details.State().Value(id)
		if other, isError := value.(*types.Err); isError && !missing(other) {
			return out, other
		}
	}
	return out, err
}

// cel-go tells its evaluation errors apart by their text alone.
func says(err error, phrases ...string) bool {
	return err != nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.HasPrefix(err.Error(), phrase) })
}

func missing(err error) bool {
	return says(err, "no such key", "index out of bounds", "index '", "optional.none() dereference")
}

func mistyped(err error) bool {
	return says(err, "no such overload", "unsupported index", "unsupported key", "invalid qualifier", "got '")
}

func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		set := lo.OmitBy(value, func(_ string, child any) bool { return child == nil })
		return lo.MapValues(set, func(child any, _ string) any { return withoutNulls(child) })
	case []any:
		return lo.Map(value, func(child any, _ int) any { return withoutNulls(child) })
	}
	return value
}
