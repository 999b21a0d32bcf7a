package operation

import (
	"cmp"

	"github.com/planrun/planrun/resource"
)

// Kind is what an operation does. An embedder may add kinds of its own.
type Kind string

// The kinds that act on an object.
const (
	// Create fails if the name has been taken, and Update if the object is no longer the release's.
	Create Kind = "create"
	Update Kind = "update"
	Delete Kind = "delete"
	// TakeOver makes planrun the manager of the fields that an earlier deploy tool wrote.
	TakeOver Kind = "take-over"
	// Unblock deletes a StatefulSet's pods that are of an abandoned revision and
	// not ready. The controller would wait for them for ever.
	Unblock Kind = "unblock-rollout"
	// Attach makes another object the owner, so that the garbage collector deletes this one
	// with it. It is for what gives the user the very right to delete.
	Attach Kind = "attach"
)

// The kinds that wait.
const (
	TrackReadiness Kind = "track-readiness"
	TrackPresence  Kind = "track-presence"
	TrackAbsence   Kind = "track-absence"
	// TrackPlacement waits until a workload is ready, or has a pod for which no node has the host ports free.
	TrackPlacement Kind = "track-placement"
	// Verify looks again at all that has been ready so far.
	Verify  Kind = "verify-readiness"
	Barrier Kind = "barrier"
)

// The kinds that write the history.
const (
	// RecordRelease writes the plan's own revision.
	RecordRelease Kind = "record-release"
	// MarkRecord gives an earlier revision a new status, and DeleteRecord deletes one.
	MarkRecord   Kind = "mark-record"
	DeleteRecord Kind = "delete-record"
)

// The kinds that only a plan for many releases has.
const (
	// StartRelease takes a release's lock, and plans it again if what it was planned from has changed.
	StartRelease Kind = "start-release"
	// RecordStack writes a stack's list of its releases.
	RecordStack Kind = "record-stack"
)

// traits has an entry for each built-in kind.
var traits = map[Kind]struct {
	waits, bookkeeping bool
	goal               string
}{
	Create: {}, Update: {}, Delete: {}, Unblock: {},
	Attach:         {bookkeeping: true},
	TakeOver:       {bookkeeping: true},
	TrackReadiness: {waits: true, goal: "ready"},
	TrackPlacement: {waits: true, goal: "ready"},
	TrackPresence:  {waits: true, goal: "present"},
	TrackAbsence:   {waits: true, goal: "gone"},
	Barrier:        {waits: true},
	Verify:         {waits: true, bookkeeping: true},
	RecordRelease:  {bookkeeping: true}, MarkRecord: {bookkeeping: true}, DeleteRecord: {bookkeeping: true},
	StartRelease: {waits: true, bookkeeping: true}, RecordStack: {bookkeeping: true},
}

// BuiltIn reports whether planrun itself performs operations of this kind.
func (k Kind) BuiltIn() bool {
	_, ok := traits[k]
	return ok
}

// Waits reports whether operations of this kind only wait. They take no slot of
// the executor's parallelism; every other kind, an embedder's too, takes one.
func (k Kind) Waits() bool { return traits[k].waits }

// Goal is the state that a wait on one object waits for, such as "gone". Other kinds have none.
func (k Kind) Goal() string { return traits[k].goal }

// Bookkeeping reports whether the kind is of no interest to someone who asks
// what happens to the objects. Pictures fold such operations away.
func (k Kind) Bookkeeping() bool { return traits[k].bookkeeping }

// Condition is a fact that only the server can tell, and only during the run.
type Condition string

// The conditions.
const (
	IfMissing   Condition = "missing"
	IfImmutable Condition = "immutable"
	IfOthersOwn Condition = "others-own-fields"
	IfVanished  Condition = "vanished"
	IfBlocked   Condition = "blocked"
	IfInTheWay  Condition = "in-the-way"
)

// Describe gives the condition as a clause that starts with "if".
func (c Condition) Describe() string {
	return "if " + cmp.Or(map[Condition]string{
		IfMissing:   "it does not exist",
		IfImmutable: "the update changes an immutable field",
		IfOthersOwn: "another tool owns its fields",
		IfVanished:  "it is gone with its outcome unseen",
		IfInTheWay:  "another object cannot have its port or host",
		IfBlocked:   "a broken pod blocks the rollout",
	}[c], string(c))
}

// ID gives the usual id of an operation on an object, such as
// "pre-install/create/batch/Job/shop/migrate". The name comes last, because it
// is the one part that may hold any character.
func ID(event resource.Event, verb string, id resource.ID) string {
	text := make([]byte, 0, 128)
	for _, part := range [...]string{string(event), verb, cmp.Or(id.Group, "core"), id.Kind, id.Namespace, id.Name} {
		if part != "" {
			text = append(append(text, '/'), part...)
		}
	}
	return string(text[1:])
}
