package plan

import "github.com/planrun/planrun/resource"

// Evidence is why an object failed, or was not ready when the run ended. It is
// an error, so a runner returns it and a caller finds it with errors.As. Its
// text is free of control characters and of the release's Secret values.
type Evidence struct {
	Resource resource.ID     `json:"resource"`
	Source   resource.Source `json:"source,omitzero"`
	// Reason is the root cause, such as `container "api" exited 1, three times in 14s`.
	Reason     string              `json:"reason"`
	Containers []ContainerEvidence `json:"containers,omitempty"`
	// Events are the recent warnings about the object and its pods.
	Events []string `json:"events,omitempty"`
}

// ContainerEvidence is the state and the last output of one container.
type ContainerEvidence struct {
	Pod       string `json:"pod"`
	Container string `json:"container"`
	State     string `json:"state,omitempty"`
	ExitCode  *int32 `json:"exitCode,omitempty"`
	Restarts  int32  `json:"restarts,omitempty"`
	// Log holds the last lines, and PreviousLog those from before the last restart.
	Log         []string `json:"log,omitempty"`
	PreviousLog []string `json:"previousLog,omitempty"`
}

// Error gives the reason.
func (e *Evidence) Error() string { return e.Reason }
