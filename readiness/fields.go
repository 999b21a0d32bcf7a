package readiness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness/internal/words"
)

const (
	// phaseNames are the words that the names of phase-like fields end in.
	phaseNames = "phase state status health compliant"
	// notTheState marks fields about the past, or about what is asked for.
	notTheState = "last previous prev history desired target spec template expected"
)

// judgeFields reads phase-like fields, flags and error messages.
func judgeFields(o, status fields.Map) Verdict {
	var plain, qualified, errors Verdict
	message := cmp.Or(status.Text("message"), status.Text("reason"))
	for _, key := range slices.Sorted(maps.Keys(status)) {
		text := status.Text(key)
		flag, isFlag := status[key].(bool)
		switch {
		case words.Has(key, notTheState):
		case isFlag && words.Is(key, "ready isready healthy available"):
			v := Verdict{Ready, fmt.Sprintf("%s is %t", key, flag)}
			if !flag {
				v = Verdict{Progressing, fields.Explain(v.Reason, message)}
			}
			plain = worst(plain, v)
		case words.Is(key, "error errors err errmsg errormsg errormessage failuremessage failurereason"):
			if text != "" || len(status.List(key))+len(status.Map(key)) > 0 {
				errors = Verdict{Progressing, fields.Explain("it reports an error", cmp.Or(text, status.Text(key, "message")))}
			}
		case text != "" && words.EndsIn(key, phaseNames):
			v := Verdict{phaseState(text), fields.Explain(fields.Explain(key, text), message)}
			if key == "phase" && words.Is(text, "running") && runsToCompletion(o.Text("kind")) {
				v.State = Progressing
			}
			if words.Is(key, phaseNames) {
				plain = worst(plain, v)
			} else {
				qualified = worst(qualified, v)
			}
		}
	}
	// A field such as backupStatus may be about one part only, so it cannot fail the object.
	if qualified.State == Failed {
		qualified.State = Progressing
	}
	found := worst(cmp.Or(plain, qualified), errors)
	// A reason is given for what is out of the ordinary, whatever code the state is in.
	if reason := status.Text("reason"); found.State == "" && reason != "" && status["state"] != nil && words.Of(reason) != words.Good {
		return Verdict{Progressing, fields.Explain(fmt.Sprintf("state %v", status["state"]), reason)}
	}
	return found
}

// phaseState returns the empty State for a phase that it does not understand.
func phaseState(text string) State {
	switch tone := words.Of(text); {
	case words.Is(text, "failed failure fatal aborted invalid"):
		return Failed
	case tone == words.Good:
		return Ready
	case tone == words.Paused:
		return Suspended
	case tone != words.Neutral, words.Is(text, "warning false"):
		return Progressing
	case len(words.Split(text)) > 3:
		return Progressing // Controllers name success in a word or two, and explain anything else.
	}
	return ""
}

// runsToCompletion tells by its name a kind for which "running" means "not finished".
func runsToCompletion(kind string) bool {
	return words.EndsIn(kind, "job run workflow task experiment backup restore migration build test") &&
		!words.Has(kind, "cron scheduled")
}
