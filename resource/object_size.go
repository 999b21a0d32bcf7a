package resource

import (
	"encoding/base64"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
)

// The API server's limits on one object.
const (
	maxAnnotationBytes = apivalidation.TotalAnnotationSizeLimitB
	// maxDataBytes bounds the values of a Secret or a ConfigMap.
	maxDataBytes = corev1.MaxSecretSize
	// maxStoredBytes is etcd's default limit on a request.
	maxStoredBytes = 3 << 19
	// maxRequestBytes bounds the body of a request to the API server.
	maxRequestBytes = 3 << 20
)

// checkSize refuses an object that the API server would not store.
func (o *objectReader) checkSize() {
	for _, parent := range [][]string{nil, o.podTemplatePath()} {
		path := append(parent, "metadata", "annotations") //nolint:gocritic // Each parent is a slice of its own.
		size := 0
		for key, value := range mapAt(o.content, path...) {
			size += len(key) + storedSize(value, false)
		}
		if size > maxAnnotationBytes {
			o.fail(o.source(path...), "%s hold %d bytes, and the API server takes at most %d; move the large ones into a ConfigMap",
				strings.Join(path, "."), size, maxAnnotationBytes)
		}
	}
	kind := o.id.GroupKind().String()
	// Custom objects are stored as JSON, and the others as protobuf, which has no keys.
	custom := builtInTypes[textAt(o.content, "apiVersion")] == nil && !o.id.IsCRD()
	what, size, limit := "stored, it needs at least", storedSize(o.content, custom), maxStoredBytes
	if kind == "Secret" || kind == "ConfigMap" {
		what, size, limit = "its values hold", o.dataSize(), maxDataBytes
	}
	if size <= limit {
		what, size, limit = "as a request, it needs at least", storedSize(o.content, true), maxRequestBytes
	}
	if size > limit {
		o.fail(o.source(), "%s %d bytes, and a cluster takes at most %d; make it smaller, or split it into several objects", what, size, limit)
	}
}

// dataSize counts the values of a Secret or a ConfigMap as the server does:
// decoded, and with stringData in the place of data under the same key.
func (o *objectReader) dataSize() int {
	encoded, plain := "binaryData", "data"
	if o.id.Kind == "Secret" {
		encoded, plain = "data", "stringData"
	}
	sizes := map[string]int{}
	for key := range mapAt(o.content, encoded) {
		data, _ := base64.StdEncoding.DecodeString(textAt(mapAt(o.content, encoded), key)) // checkTypes reports a bad one.
		sizes[key] = len(data)
	}
	for key := range mapAt(o.content, plain) {
		sizes[key] = len(textAt(mapAt(o.content, plain), key))
	}
	total := 0
	for size := range maps.Values(sizes) {
		total += size
	}
	return total
}

// storedSize is a lower bound on the size of a value, as JSON or else as protobuf.
func storedSize(value any, asJSON bool) int {
	size := 0
	switch value := value.(type) {
	case string:
		if size = len(value); asJSON {
			size += len(`""`)
		}
	case []any:
		for _, item := range value {
			size += storedSize(item, asJSON) + 1
		}
	case map[string]any:
		for key, child := range value {
			if size += storedSize(child, asJSON); asJSON {
				size += len(key) + len(`"":,`)
			}
		}
	case nil:
	default:
		size = 1
	}
	return size
}
