package release

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// helmLabels are those by which Helm finds and sorts its records.
var helmLabels = []string{"name", "owner", "status", "version", "createdAt", "modifiedAt"}

// ValidateLabel says why a revision cannot have that label. It is a label of the
// revision's Secret, so Kubernetes' rules hold.
func ValidateLabel(key, value string) error {
	if slices.Contains(helmLabels, key) || strings.HasPrefix(key, "planrun.dev/") {
		return fmt.Errorf("the key %q is the record's own; choose another, such as app-%s", key, strings.TrimPrefix(key, "planrun.dev/"))
	}
	if faults := validation.IsQualifiedName(key); len(faults) > 0 {
		return fmt.Errorf("%q is not a label's key: %s", key, faults[0])
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%q is not a label's value: it has at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end; --description takes any text", value)
	}
	return nil
}

// Describe sets Description to how the revision's run has ended or, if the
// user has described the revision, to that, with a failure's cause after it.
func (r *Record) Describe(outcome string, failed bool) {
	switch {
	case r.State == nil || r.State.Description == "":
		r.Description = outcome
	case failed:
		r.Description = r.State.Description + ": " + outcome
	default:
		r.Description = r.State.Description
	}
}
