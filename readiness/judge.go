package readiness

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// Rule judges a live object. It must not change the object, and may be called
// from several goroutines at once. A panic in it is a Failed verdict.
type Rule func(object *unstructured.Unstructured) Verdict

// Rules replaces the built-in rules for some kinds.
type Rules map[schema.GroupKind]Rule

// Judge returns the verdict on r.Object as it is given, status included. The
// expressions of r.Policy beat rules, which beat the built-in rules; a
// failed-when expression alone leaves it to those to say when the object is
// ready. An object that is being deleted is Terminating whatever the rule, and
// a nil one is Absent.
func Judge(r resource.Resource, rules Rules) Verdict {
	if r.Object == nil {
		return Verdict{Absent, "does not exist"}
	}
	o := fields.Map(r.Object.Object)
	if o.Text("metadata", "deletionTimestamp") != "" {
		return terminating(r.Object)
	}
	kind := r.ID.GroupKind()
	if kind.Kind == "" {
		kind = r.Object.GroupVersionKind().GroupKind()
	}
	rule := rules[kind]
	if rule == nil {
		rule = func(*unstructured.Unstructured) Verdict { return builtin(kind)(o) }
	}
	if t := r.Policy.Tracking; t.ReadyWhen != "" || t.FailedWhen != "" {
		e, err := compileBoth(t.ReadyWhen, t.FailedWhen)
		if err != nil {
			return Verdict{Failed, err.Error()}
		}
		rule = e.over(rule)
	}
	return call(rule, r.Object)
}

// call keeps a faulty rule from ending the process, or from passing an object by accident.
func call(rule Rule, object *unstructured.Unstructured) (v Verdict) {
	defer func() {
		if cause := recover(); cause != nil {
			v = failed("the readiness rule panicked: %v", cause)
		}
	}()
	switch v = rule(object); v.State {
	case Ready, Progressing, Failed, Suspended, Unknown, Terminating, Absent:
		if v.Reason == "" {
			v.Reason = string(v.State) + " by a custom rule"
		}
		return v
	}
	return failed("the readiness rule returned %q, which is not a state", v.State)
}

// Check compiles the readiness expressions of each resource. The error is a
// [resource.Problems] that holds every one that is wrong.
func Check(resources []resource.Resource) error {
	var problems resource.Problems
	for _, r := range resources {
		t := r.Policy.Tracking
		for _, e := range [][2]string{{"ready-when", t.ReadyWhen}, {"failed-when", t.FailedWhen}} {
			if _, err := compile(e[0], e[1]); err != nil {
				problems = append(problems, resource.Problem{Source: r.Source, Object: r.ID, Message: err.Error()})
			}
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

func terminating(object *unstructured.Unstructured) Verdict {
	if finalizers := object.GetFinalizers(); len(finalizers) > 0 {
		return Verdict{Terminating, "being deleted; waiting for finalizers: " + strings.Join(finalizers, ", ")}
	}
	return Verdict{Terminating, "being deleted"}
}

func ready(format string, args ...any) Verdict { return Verdict{Ready, fmt.Sprintf(format, args...)} }

func failed(format string, args ...any) Verdict { return Verdict{Failed, fmt.Sprintf(format, args...)} }

func progressing(format string, args ...any) Verdict {
	return Verdict{Progressing, fmt.Sprintf(format, args...)}
}

func unobserved(o fields.Map) Verdict {
	if generation := o.Int("metadata", "generation"); generation > 1 {
		return progressing("waiting for its controller to see generation %d", generation)
	}
	return progressing("waiting for its controller")
}
