// Package readiness judges whether an object is ready. Its rules are pure: an
// object and its pods go in, a verdict with a reason comes out.
package readiness

// State is the judgement of an object.
type State string

// The states. A deploy goes on past Ready, and with a warning past Suspended
// (hooks excepted) and Unknown.
const (
	Ready       State = "ready"
	Progressing State = "progressing"
	Failed      State = "failed"
	Suspended   State = "suspended"
	Unknown     State = "unknown"
	Terminating State = "terminating"
	Absent      State = "absent"
)

// Passes reports whether a deploy may go on past an ordinary resource in this state.
func (s State) Passes() bool { return s == Ready || s == Suspended || s == Unknown }

// Verdict is a state, and the reason for it in words that a person can act on.
type Verdict struct {
	State  State  `json:"state"`
	Reason string `json:"reason"`
}
