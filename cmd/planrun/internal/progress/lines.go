package progress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

// line is what an event adds to the scrolling output; the zero value is nothing.
type line struct {
	label string
	ink   text.Style
	text  string
	// routine marks a line that the live view can do without in a large release,
	// and transient one that it shows in its frame instead.
	routine, transient bool
}

func (l line) format(style text.Painter) string {
	if l.label == "" {
		return style.Paint(text.Bold, redact.Text(l.text))
	}
	return style.Paint(l.ink, text.Pad(l.label, 9)) + " " + redact.Text(l.text)
}

// take applies an event, and gives its lines. In a plan for many releases, each names its release.
func (b *board) take(e deploy.Event) []line {
	lines := []line{b.lineOf(e)}
	if s := b.step(e.Operation); s != nil && s.member != nil {
		if e.Type == deploy.EventEnded {
			// The end of a release's failure plan must not read as its success.
			if last := s.member.end(e, lines[0]); b.role != deploy.RoleFailure {
				lines = append(lines, last)
			}
		}
		if lines[0].text != "" {
			lines[0].text = s.member.name + ": " + lines[0].text
		}
	}
	return slices.DeleteFunc(lines, func(l line) bool { return l.text == "" })
}

func (b *board) lineOf(e deploy.Event) line {
	o := b.objectOf(e)
	awaited := o != nil && o.awaited
	b.apply(e)
	switch e.Type {
	case deploy.EventPlan:
		return line{text: b.headline()}
	case deploy.EventEnded:
		if s := b.step(e.Operation); s != nil {
			return b.blame(s, e).endLine(e)
		}
	case deploy.EventStatus:
		// Only the first reason gets a line; the later ones are in the table or the frame.
		if o != nil && o.awaited && !awaited && e.State != readiness.Failed {
			return line{label: "waiting", ink: text.Cyan, text: about(e), transient: true}
		}
	case deploy.EventLog:
		return line{label: "log", ink: text.Dim, text: e.Pod + "/" + e.Container + " | " + e.Message}
	case deploy.EventCluster:
		return line{label: "event", ink: text.Yellow, text: about(e)}
	case deploy.EventWarning:
		return line{label: "warning", ink: text.Yellow, text: about(e)}
	case deploy.EventNotice:
		return line{label: "note", ink: text.Cyan, text: about(e)}
	}
	return line{}
}

// blame gives the step to name for an ending. When the last look at the blocking
// resources fails, that is the object which is no longer ready.
func (b *board) blame(s *step, e deploy.Event) *step {
	if s.op.Kind == operation.Verify && e.Outcome == plan.Failed {
		for i := range b.steps {
			if other := &b.steps[i]; other.relapsed && other.member == s.member && other.object != nil && other.object.verdict.State == readiness.Failed {
				return other
			}
		}
	}
	return s
}

// about puts the object before the message, unless the message names it.
func about(e deploy.Event) string {
	if e.Resource.Kind == "" {
		return e.Message
	}
	return joined(e.Resource.String(), e.Message)
}

func joined(subject, message string) string {
	switch {
	case message == "":
		return subject
	case strings.Contains(message, subject):
		return message
	}
	return subject + ": " + message
}

func (b *board) headline() string {
	if b.plan == nil {
		return ""
	}
	key := b.plan.Release
	name := key.Namespace + "/" + key.Name
	switch {
	case b.role == deploy.RoleFailure:
		return "Running the failure plan"
	case b.role == deploy.RoleRollback && b.members != nil:
		return "Rolling back " + text.Count(len(b.members), "release")
	case b.members != nil:
		return "Running the plan of " + text.Count(len(b.members), "release")
	case key.Name == "" && len(b.objects) == 0:
		return "" // a stack with no release left
	case key.Name == "":
		return "Waiting for " + text.Count(len(b.objects), "object")
	case b.plan.Action == resource.Uninstall:
		return "Uninstalling " + name
	case b.plan.Action == resource.Test:
		return fmt.Sprintf("Testing %s, revision %d", name, key.Revision)
	case !b.plan.NewRevision:
		return fmt.Sprintf("Checking %s against revision %d", name, key.Revision)
	case b.plan.Action == resource.Rollback:
		return fmt.Sprintf("Rolling %s back, as revision %d", name, key.Revision)
	case b.plan.Action == resource.Install:
		return fmt.Sprintf("Installing %s, revision %d", name, key.Revision)
	}
	return fmt.Sprintf("Upgrading %s to revision %d", name, key.Revision)
}

func (s *step) endLine(e deploy.Event) line {
	subject := s.op.String()
	if s.object != nil {
		subject = s.object.id.String()
	}
	if e.Outcome == plan.Failed {
		// The rest is in the report that ends the run.
		reason, _, _ := strings.Cut(e.Message, "\n")
		return line{label: "failed", ink: text.Red, text: joined(subject, reason)}
	}
	if e.Outcome != plan.Succeeded || s.object == nil || e.Unneeded || s.idle {
		return line{}
	}
	done := line{ink: text.Green, text: subject, routine: true}
	switch s.op.Kind {
	case operation.Create:
		done.label = "created"
	case operation.Update:
		done.label = "updated"
	case operation.Delete:
		// The guard may spare the object at the last moment; the summary has the last word.
		done.label, done.ink = "deleting", text.Yellow
	case operation.Unblock:
		done.label, done.ink, done.routine = "unblocked", text.Yellow, false
	default:
		// An object that never held the run up is not worth a line.
		if !s.object.awaited || s.op.Background {
			return line{}
		}
		done.label = s.reached()
		done.text += " (" + text.Duration(e.Time.Sub(s.started)) + ")"
		if done.label == string(readiness.Failed) {
			done.ink, done.routine = text.Red, false
		}
	}
	if s.op.Hook != "" && !s.op.Kind.Waits() {
		done.text += " (" + string(s.op.Hook) + " hook)"
	}
	return done
}

// reached names the state in which a wait ended well. That need not be "ready":
// a suspended object passes, and so does a failed one whose failure is ignored.
func (s *step) reached() string {
	switch state := s.object.verdict.State; {
	case s.op.Kind.Goal() != "" && s.op.Kind.Goal() != string(readiness.Ready):
		return s.op.Kind.Goal()
	case state.Passes() || state == readiness.Failed:
		return string(state)
	}
	return "done"
}
