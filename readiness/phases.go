package readiness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/planrun/planrun/internal/fields"
)

const (
	// phaseNames are the words that the names of phase-like fields end in.
	phaseNames = "phase state status health compliant stage result"
	// notTheState marks fields about the past, or about what is asked for.
	notTheState = "last previous prev history desired target spec template expected"
	// sideTasks marks fields and conditions about work that goes on beside a working object.
	sideTasks = "backup backups snapshot snapshots archiving metrics monitor monitoring telemetry license upgradeable test tests"
)

// fieldVerdicts is what the fields of a status say, by how much they speak for the whole object.
type fieldVerdicts struct {
	// plain is from a field such as phase or ready, and qualified from one such as databaseStatus.
	plain, qualified Verdict
	// trouble is from an error message, or a part that has failed or is changing.
	trouble Verdict
	// hint counts only if nothing else says anything.
	hint Verdict
}

func (f fieldVerdicts) verdict() Verdict {
	return cmp.Or(worst(cmp.Or(f.plain, f.qualified), f.trouble), f.hint)
}

// readFields reads phase-like fields, flags and error messages.
func readFields(o, status fields.Map) (f fieldVerdicts) {
	message := cmp.Or(status.Text("message"), status.Text("reason"))
	for _, key := range slices.Sorted(maps.Keys(status)) {
		text, isText := status[key].(string)
		flag, isFlag := status[key].(bool)
		if isWord(text, "true false") && !endsIn(key, phaseNames) {
			flag, isFlag = isWord(text, "true"), true
		}
		switch {
		case isFlag && !hasWord(key, notTheState):
			f.readFlag(key, flag, message)
		case namesAnError(key) && (text != "" && !isWord(text, "none null nil") || len(status.List(key))+len(status.Map(key)) > 0):
			v := Verdict{Progressing, fields.Explain("it reports an error", cmp.Or(text, status.Text(key, "message")))}
			if hasWord(key, notTheState+" "+sideTasks) {
				f.hint = v
			} else {
				f.trouble = v
			}
		case hasWord(key, notTheState) || !isText || !endsIn(key, phaseNames):
		case text == "" && isWord(key, "phase state"):
			f.hint = progressing("%s is not set yet", key)
		case text != "":
			f.readPhase(o, key, text, message)
		}
	}
	reason := status.Text("reason")
	switch {
	case reason != "" && status["state"] != nil && toneOf(reason) != good:
		// A reason is given for what is out of the ordinary, whatever code the state is in.
		f.hint = Verdict{Progressing, fields.Explain(fmt.Sprintf("state %v", status["state"]), reason)}
	case status["type"] == nil && toneOf(message) == bad:
		f.hint = Verdict{Progressing, fields.Explain("it reports", message)}
	}
	return f
}

func namesAnError(key string) bool {
	return endsIn(key, "error errors err") || isWord(key, "errmsg errormsg errormessage failuremessage failurereason")
}

func (f *fieldVerdicts) readFlag(key string, flag bool, message string) {
	reason := fmt.Sprintf("%s is %t", key, flag)
	held := Verdict{Progressing, fields.Explain(reason, message)}
	switch {
	case isWord(key, "ready isready readytouse healthy ishealthy available success succeeded successful pass passed valid ok"):
		if !flag {
			f.plain = worst(f.plain, held)
		}
		f.plain = worst(f.plain, Verdict{Ready, reason})
	case hasWord(key, sideTasks):
	case flag && (isWord(key, underWay+" inprogress") || endsIn(key, "failed error degraded")):
		f.trouble = held
	case !flag && endsIn(key, wanted):
		f.qualified = worst(f.qualified, held)
	}
}

func (f *fieldVerdicts) readPhase(o fields.Map, key, text, message string) {
	v := Verdict{phaseState(text), fields.Explain(fields.Explain(key, text), message)}
	if isWord(key, phaseNames) {
		// A job that streams data is meant to stay in the state Running.
		if kind := o.Text("kind"); isWord(text, "running started") && runsToCompletion(kind) && (key == "phase" || !endsIn(kind, "job")) {
			v.State = Progressing
		}
		f.plain = worst(f.plain, v)
		return
	}
	// A field such as databaseStatus may be about one part only, so it cannot fail the object.
	if v.State == Failed {
		v.State = Progressing
	}
	f.qualified = worst(f.qualified, v)
	if alarming(text) && !hasWord(key, sideTasks) {
		f.trouble = v
	}
}

// alarming reports whether a phase plainly tells of a failure or of work under way.
func alarming(phase string) bool {
	return len(splitWords(phase)) <= 8 && toneOf(phase) == bad || toneOf(phase) == busy && hasWord(phase, underWay)
}

// phaseState returns the empty State for a phase that it does not understand.
func phaseState(text string) State {
	switch says := toneOf(text); {
	case isWord(text, "failed failure fatal aborted invalid"):
		return Failed
	case says == good, isWord(text, "true"):
		return Ready
	case says == paused:
		return Suspended
	case says != neutral, isWord(text, "false"), hasWord(text, "warning warn"):
		return Progressing
	case len(splitWords(text)) > 3:
		return Progressing // Controllers name success in a word or two, and explain anything else.
	}
	return ""
}

// runsToCompletion tells by its name a kind for which "running" means "not finished".
func runsToCompletion(kind string) bool {
	return endsIn(kind, "job run workflow task experiment backup restore migration build test export import snapshot execution") &&
		!hasWord(kind, "cron scheduled")
}
