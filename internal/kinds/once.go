package kinds

import "k8s.io/apimachinery/pkg/runtime/schema"

// RunsOnce reports whether creating an object of the kind is what does its work, so
// that applying over an old one does nothing, and creating it again repeats the work.
func RunsOnce(kind schema.GroupKind) bool {
	switch kind.Group {
	case "":
		return kind.Kind == "Pod"
	case "batch":
		return kind.Kind == "Job"
	case "argoproj.io":
		return kind.Kind == "Workflow"
	case "tekton.dev":
		return kind.Kind == "PipelineRun" || kind.Kind == "TaskRun"
	}
	return false
}
