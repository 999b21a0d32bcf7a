// Package readiness judges whether an object is ready. Its rules are pure: an
// object goes in, and a verdict with a reason comes out. Package track adds what
// takes pods, owned workloads and time to tell.
package readiness

// State is the judgement of an object.
type State string

// The states. A deploy goes on past Ready, and with a warning past Suspended
// (hooks excepted) and Unknown.
const (
	Ready       State = "ready"       // It does what its manifest asks.
	Progressing State = "progressing" // It is not ready yet.
	Failed      State = "failed"      // It will not become ready.
	Suspended   State = "suspended"   // It is paused on purpose.
	Unknown     State = "unknown"     // Nothing shows whether it works.
	Terminating State = "terminating" // It is being deleted.
	Absent      State = "absent"      // It does not exist.
)

// Passes reports whether a deploy may go on past an ordinary resource in this state.
func (s State) Passes() bool { return s == Ready || s == Suspended || s == Unknown }

// Verdict is a state, and the reason for it in words that a person can act on.
type Verdict struct {
	State  State  `json:"state"`
	Reason string `json:"reason"`
}
