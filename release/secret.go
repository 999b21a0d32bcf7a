package release

import (
	"fmt"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Helm's names.
const (
	headType      = "helm.sh/release.v1"
	headKey       = "release"
	ownerLabel    = "owner"
	ownerValue    = "helm"
	nameLabel     = "name"
	statusLabel   = "status"
	versionLabel  = "version"
	createdLabel  = "createdAt"
	modifiedLabel = "modifiedAt"
)

// wholeAnnotation spares ChunkNames the decoding of a head that has no chunks.
// Helm drops it when it rewrites the head, so its absence says nothing.
const wholeAnnotation = "planrun.dev/whole"

// SecretName returns the name of a revision's head Secret.
func SecretName(key Key) string {
	return "sh.helm.release.v1." + key.Name + ".v" + strconv.Itoa(key.Revision)
}

// Summarise reads a head's labels. It reports false for any other Secret.
func Summarise(meta metav1.Object) (Summary, bool) {
	labels := meta.GetLabels()
	revision, err := strconv.Atoi(labels[versionLabel])
	key := Key{Namespace: meta.GetNamespace(), Name: labels[nameLabel], Revision: revision}
	// A copy under another name, such as a backup, is no revision: nothing could get it.
	if err != nil || revision < 1 || labels[ownerLabel] != ownerValue || meta.GetName() != SecretName(key) {
		return Summary{}, false
	}
	status := Status(labels[statusLabel])
	if status == "" {
		status = Unknown
	}
	return Summary{Key: key, Status: status, Token: meta.GetResourceVersion()}, true
}

// Pack returns the Secrets of a record. The head's resourceVersion is the
// record's Token. Chunks must be stored before it; their names follow from their
// content, so one that exists need not be written again.
func Pack(r *Record, now time.Time) (head *corev1.Secret, chunks []*corev1.Secret, err error) {
	data, chunks, err := split(r)
	if err != nil {
		return nil, nil, fmt.Errorf("store revision %d of %s: %w", r.Revision, r.Name, err)
	}
	labels := customLabels(r.Labels)
	if labels == nil {
		labels = map[string]string{}
	}
	labels[ownerLabel], labels[nameLabel] = ownerValue, r.Name
	labels[statusLabel], labels[versionLabel] = string(r.Status), strconv.Itoa(r.Revision)
	stamp := createdLabel
	if r.Token != "" {
		stamp = modifiedLabel
	}
	labels[stamp] = strconv.FormatInt(now.Unix(), 10)

	head = &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: SecretName(r.Key), Namespace: r.Namespace, Labels: labels, ResourceVersion: r.Token},
		Type:       headType,
		Data:       map[string][]byte{headKey: data},
	}
	if len(chunks) == 0 {
		head.Annotations = map[string]string{wholeAnnotation: "true"}
	}
	return head, chunks, nil
}

// ChunkNames returns the Secrets that [Unpack] needs besides the head; none for
// a head that is damaged. They may be another revision's: ask [OwnsChunk] before
// deleting one.
func ChunkNames(head *corev1.Secret) []string {
	if head.Annotations[wholeAnnotation] == "true" {
		return nil
	}
	r, err := Decode(head.Data[headKey])
	if err != nil {
		return nil
	}
	refs, _, err := cutReferences(r)
	if err != nil {
		return nil
	}
	var names []string
	for _, ref := range refs {
		names = append(names, ref.name)
	}
	return names
}

// Unpack returns the record that a head and its chunks hold, in any order. Its
// errors match [release.ErrDamaged] or [release.ErrNewerFormat].
func Unpack(head *corev1.Secret, chunks []*corev1.Secret) (*Record, error) {
	r, err := Decode(head.Data[headKey])
	if err == nil {
		err = join(r, chunks)
	}
	if err != nil {
		return nil, fmt.Errorf("read Secret %s/%s: %w", head.Namespace, head.Name, err)
	}
	// A record that was copied from elsewhere must not lead an update back there.
	if summary, ok := Summarise(head); ok {
		r.Name, r.Revision = summary.Name, summary.Revision
	}
	if head.Namespace != "" {
		r.Namespace = head.Namespace
	}
	r.Token, r.Labels = head.ResourceVersion, customLabels(head.Labels)
	return r, nil
}

// customLabels returns a copy without Helm's own labels, or nil if none is left.
func customLabels(labels map[string]string) map[string]string {
	custom := maps.Clone(labels)
	for _, key := range []string{ownerLabel, nameLabel, statusLabel, versionLabel, createdLabel, modifiedLabel} {
		delete(custom, key)
	}
	if len(custom) == 0 {
		return nil
	}
	return custom
}
