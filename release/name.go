package release

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planrun/planrun/resource"
)

// maxNameLength is Helm's limit.
const maxNameLength = 53

// ValidateName checks a release's name by Helm's rules. Its error matches
// [resource.ErrInvalid].
func ValidateName(name string) error {
	var message string
	switch {
	case name == "":
		message = "the release name is empty"
	case len(name) > maxNameLength:
		message = fmt.Sprintf("release name %.60q is longer than %d characters", name, maxNameLength)
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		message = fmt.Sprintf(`release name %q must consist of lower-case letters, digits, "-" and ".", `+
			`with a letter or digit at each end and on both sides of a "."`, name)
	default:
		return nil
	}
	return resource.Problems{{Message: message}}
}
