package deploy

import (
	"time"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

// EventType tells events apart. Later versions may add types.
type EventType string

// The event types.
const (
	// EventPlan begins the events of a plan: the run's own, then perhaps its
	// failure plan and a rollback. Role says which.
	EventPlan EventType = "plan"
	// EventReplan gives the plan of many releases anew, after one of them was
	// planned again. The operations that have started keep their ids.
	EventReplan EventType = "replan"
	// EventStarted and EventEnded frame an operation.
	EventStarted EventType = "started"
	EventEnded   EventType = "ended"
	// EventStatus is a change of an object's State, or of the reason in Message.
	EventStatus EventType = "status"
	// EventLog is a container's log line.
	EventLog EventType = "log"
	// EventCluster is a Kubernetes event about an object or one of its pods.
	EventCluster EventType = "cluster-event"
	// EventWarning is something that a person should know, and EventNotice
	// something that explains a pause, such as a retry or the wait for the lock.
	EventWarning EventType = "warning"
	EventNotice  EventType = "notice"
)

// Role is the part that a plan has in a run.
type Role string

// The roles.
const (
	RoleRun      Role = "run"
	RoleFailure  Role = "failure"
	RoleRollback Role = "rollback"
)

// Event is one change during a run. Its text holds no control character and no
// value of the release's Secrets. When the callback falls far behind, log lines
// and cluster events are dropped, and a warning says how many.
type Event struct {
	Time time.Time `json:"time"`
	Type EventType `json:"type"`
	// Operation and Kind are those of the operation concerned, if any.
	Operation string         `json:"operation,omitempty"`
	Kind      operation.Kind `json:"kind,omitempty"`
	Resource  resource.ID    `json:"resource,omitzero"`
	// Target is the operation's release, in a plan for many.
	Target operation.Target `json:"target,omitzero"`
	// Role is set on EventPlan.
	Role Role `json:"role,omitempty"`
	// Outcome is set on EventEnded.
	Outcome plan.Outcome `json:"outcome,omitempty"`
	// Unneeded marks the end of a conditional operation that did nothing.
	Unneeded bool `json:"unneeded,omitempty"`
	// State is set on EventStatus.
	State     readiness.State `json:"state,omitempty"`
	Pod       string          `json:"pod,omitempty"`
	Container string          `json:"container,omitempty"`
	Message   string          `json:"message,omitempty"`
	// Progress is the state of the whole plan after this event.
	Progress Progress `json:"progress"`
	// Plan is set on EventPlan and EventReplan, and must not be changed.
	Plan *plan.Plan `json:"-"`
}

// Progress is the aggregate status of a plan.
type Progress struct {
	// State is failed once an operation has failed or been cut short, ready when
	// all have succeeded, and progressing until then.
	State readiness.State `json:"state"`
	// The counts are of operations.
	Total     int `json:"total"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	Skipped   int `json:"skipped"`
}
