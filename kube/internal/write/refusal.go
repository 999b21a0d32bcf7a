package write

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

// immutable matches the ways in which the server says that a field cannot change.
var immutable = regexp.MustCompile(`(?i)immutable|unchangeable|\boldSelf\b|may not change once set|cannot change roleRef|` +
	`(can ?not|can't|may not|must not) be (changed|modified|updated|altered)|updates to .* are forbidden|updates may not change fields`)

// inUse matches the ways in which a webhook says that another object has a host.
var inUse = regexp.MustCompile(`(?i)already|taken|in use|duplicat|conflict|collid|overlap|unique|\bhost`)

// position matches a list item's place in the path of a field.
var position = regexp.MustCompile(`\[\d+\]`)

// quotedValue matches the value that the server repeats in a validation error.
var quotedValue = regexp.MustCompile(`(?s)^((?:Invalid|Unsupported|Duplicate) value): (.*)(: [^:]*)$`)

// allocation matches the node ports that the server hands out to Services.
var allocation = regexp.MustCompile(`\d[\d.]*`)

// longestValue is the length past which a repeated value hides the point.
const longestValue = 200

// immutableError is a refusal that has proved to be of the change, and not of the manifest, whatever its words.
type immutableError struct{ error }

func (e immutableError) Unwrap() error { return e.error }

// refusal is planrun's own, in the form of the server's.
func refusal(why string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Message: why,
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Message: why}}},
	}}
}

// denied reports whether a webhook or an admission policy has refused a write.
func denied(err error) bool { return err != nil && verdict(err) != err.Error() }

// verdict gives a refusal without the name of the webhook or policy that made it.
func verdict(err error) string {
	text := err.Error()
	for _, lead := range []string{"denied the request", "denied request"} {
		if _, said, ok := strings.Cut(text, lead); ok {
			return said
		}
	}
	return text
}

// Refused reports whether the server has objected to the content of a write.
func Refused(err error) bool { return apierrors.IsInvalid(err) || denied(err) }

// Immutable reports whether an update was refused for changing a field that cannot change.
func Immutable(err error) bool {
	if _, proved := errors.AsType[immutableError](err); proved {
		return true
	}
	if denied(err) {
		return immutable.MatchString(verdict(err))
	}
	return apierrors.IsInvalid(err) && lo.SomeBy(causes(err), func(c metav1.StatusCause) bool { return immutable.MatchString(c.Message) })
}

// Taken reports whether a write was refused for a port, an address or a host that another object has.
func Taken(err error) bool {
	if denied(err) {
		return inUse.MatchString(verdict(err))
	}
	return apierrors.IsInvalid(err) && strings.Contains(err.Error(), "already allocated")
}

// heldBy reports whether a creation was refused only for want of
// something that the object to be replaced holds: a port, an address, quota.
func heldBy(present api.Object, err error) bool {
	if apierrors.IsForbidden(err) {
		return strings.Contains(err.Error(), "exceeded quota")
	}
	spec, _ := json.Marshal(present.Object["spec"])
	held := allocation.FindAllString(string(spec), -1)
	return apierrors.IsInvalid(err) && lo.EveryBy(causes(err), func(c metav1.StatusCause) bool {
		wanted := allocation.FindAllString(c.Message, -1)
		return strings.Contains(c.Message, "already allocated") && len(wanted) > 0 && lo.Every(held, wanted)
	}) && len(causes(err)) > 0
}

// Explain puts the server's refusal of a manifest into words. They may still
// quote it, and need scrubbing.
func Explain(err error, r *resource.Resource) string {
	text := err.Error()
	secret := r.ID.GroupKind() == api.SecretKind.GroupKind() || r.Policy.Sensitive
	if listed := causes(err); apierrors.IsInvalid(err) && len(listed) > 0 {
		text = strings.Join(lo.Map(listed, func(c metav1.StatusCause, _ int) string {
			if parts := quotedValue.FindStringSubmatch(c.Message); parts != nil && (len(parts[2]) > longestValue || (secret && !strings.HasPrefix(c.Field, "metadata"))) {
				c.Message = parts[1] + parts[3]
			}
			return strings.TrimPrefix(c.Field+": "+c.Message, ": ")
		}), "; ")
	}
	// What follows the object's own name is the part that helps.
	if _, detail, ok := strings.Cut(text, "): "); ok && strings.HasPrefix(text, "failed to create typed patch object") {
		text = detail
	}
	// The server may add a diff, which splits long values where no scrubbing can find them.
	if first, _, more := strings.Cut(text, "\n"); more && (secret || len(r.Policy.SensitivePaths) > 0) {
		text = first
	}
	if Immutable(err) && r.Policy.Recreate == "" {
		text += `. To delete and recreate the object when such a field changes, add the annotation planrun.dev/recreate: if-immutable`
	}
	return text
}

func causes(err error) []metav1.StatusCause {
	var status apierrors.APIStatus
	if errors.As(err, &status) && status.Status().Details != nil {
		return status.Status().Details.Causes
	}
	return nil
}
