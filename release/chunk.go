package release

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	chunkType          = "planrun.dev/release-chunk.v1"
	chunkKey           = "chunk"
	chunkReleaseLabel  = "planrun.dev/chunk-of"
	chunkRevisionLabel = "planrun.dev/chunk-revision"
	chunkSize          = 960 << 10
	// maxChunks is more than two parts of the largest record need. It bounds what
	// a forged head can make us fetch.
	maxChunks = 300
)

// ChunkSelector returns the label selector for all chunks of a revision, those
// that its head no longer names included.
func ChunkSelector(key Key) string {
	return chunkReleaseLabel + "=" + key.Name + "," + chunkRevisionLabel + "=" + strconv.Itoa(key.Revision)
}

// OwnsChunk reports whether a chunk is the revision's own, and so may be deleted
// with it. A revision that "helm rollback" made names those of the one it copied.
func OwnsChunk(key Key, name string) bool {
	hash, ok := strings.CutPrefix(name, chunkPrefix(key))
	return ok && !strings.Contains(hash, ".")
}

func chunkPrefix(key Key) string {
	return fmt.Sprintf("planrun.chunk.v1.%s.v%d.", key.Name, key.Revision)
}

// A part is the bulk that leaves the head, itself encoded as a record.
type part string

const (
	inventoryPart part = "inventory"
	manifestsPart part = "manifests"
)

// reference is a comment line at the start of the head's manifest, the one place
// that survives both Helm's rewriting of a record and its rollback.
type reference struct {
	part      part
	name, sum string
}

const referencePrefix = "# planrun-chunk "

func (r reference) String() string {
	return fmt.Sprintf("%sv1 %s %s %s\n", referencePrefix, r.part, r.name, r.sum)
}

// cutReferences returns those that r needs, and the manifest without any.
func cutReferences(r *Record) (refs []reference, manifest string, err error) {
	manifest = r.Manifest
	for strings.HasPrefix(manifest, referencePrefix) {
		var line string
		line, manifest, _ = strings.Cut(manifest[len(referencePrefix):], "\n")
		version, rest, _ := strings.Cut(line, " ")
		if number, err := strconv.Atoi(strings.TrimPrefix(version, "v")); err == nil && number > 1 {
			return nil, "", fmt.Errorf("%w: its chunks have format %d and this planrun reads format 1; upgrade planrun",
				ErrNewerFormat, number)
		}
		fields := strings.Fields(rest)
		if version != "v1" || len(fields) != 3 || len(refs) == maxChunks || len(validation.IsDNS1123Subdomain(fields[1])) > 0 ||
			(part(fields[0]) != inventoryPart && part(fields[0]) != manifestsPart) {
			return nil, "", fmt.Errorf("%w: its list of chunks is malformed", ErrDamaged)
		}
		// The inventory belongs to the state, and is void once Helm has dropped that.
		if ref := (reference{part(fields[0]), fields[1], fields[2]}); ref.part == manifestsPart || r.State != nil {
			refs = append(refs, ref)
		}
	}
	return refs, manifest, nil
}

// bulk is a part, cut into chunks.
type bulk struct {
	chunks     []*corev1.Secret
	references string
	// size is the room that the part would take in a head.
	size int
}

func cut(key Key, p part, content *Record) (bulk, error) {
	encoded, err := Encode(content)
	if err != nil {
		return bulk{}, err
	}
	// Only Helm needs the inner base64.
	packed, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return bulk{}, err
	}
	b := bulk{size: len(encoded)}
	for data := range slices.Chunk(packed, chunkSize) {
		sum := checksum(data)
		name := chunkPrefix(key) + sum[:16]
		b.references += reference{p, name, sum}.String()
		b.chunks = append(b.chunks, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: key.Namespace, Labels: map[string]string{
				chunkReleaseLabel: key.Name, chunkRevisionLabel: strconv.Itoa(key.Revision),
			}},
			Type: chunkType,
			Data: map[string][]byte{chunkKey: data},
		})
	}
	return b, nil
}

// assemble decodes a part. It returns nil if the head kept that part.
func assemble(p part, refs []reference, chunks []*corev1.Secret) (*Record, error) {
	var packed []byte
	for _, ref := range refs {
		if ref.part != p {
			continue
		}
		i := slices.IndexFunc(chunks, func(s *corev1.Secret) bool { return s != nil && s.Name == ref.name })
		if i < 0 {
			return nil, fmt.Errorf("%w: its chunk, Secret %s, is missing", ErrDamaged, ref.name)
		}
		data := chunks[i].Data[chunkKey]
		if len(data) == 0 || checksum(data) != ref.sum {
			return nil, fmt.Errorf("%w: its chunk, Secret %s, was altered", ErrDamaged, ref.name)
		}
		packed = append(packed, data...)
	}
	if packed == nil {
		return nil, nil
	}
	return Decode(base64.StdEncoding.AppendEncode(nil, packed))
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
