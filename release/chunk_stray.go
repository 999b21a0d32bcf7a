package release

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// AllChunksSelector returns the label selector for the chunks of all of a release's revisions.
func AllChunksSelector(name string) string { return chunkReleaseLabel + "=" + name }

// Strays returns those of the Secrets that are chunks of the release and that none
// of its heads needs. A head that cannot be read may need any of its own.
func Strays(name string, heads []*corev1.Secret, secrets []string) []string {
	strays := slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return !isChunkOf(name, secret) })
	for _, head := range heads {
		named := ChunkNames(head)
		summary, _ := Summarise(head)
		unsure := len(named) == 0 && head.Annotations[wholeAnnotation] != "true"
		strays = slices.DeleteFunc(strays, func(chunk string) bool {
			return slices.Contains(named, chunk) || unsure && OwnsChunk(summary.Key, chunk)
		})
	}
	return strays
}

// isChunkOf goes by the name, since a copy such as a backup has the same labels.
func isChunkOf(name, secret string) bool {
	parts := strings.Split(secret, ".")
	revision, err := strconv.Atoi(strings.TrimPrefix(parts[max(len(parts)-2, 0)], "v"))
	return err == nil && OwnsChunk(Key{Name: name, Revision: revision}, secret)
}
