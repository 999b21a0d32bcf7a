package release

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
)

const (
	// maxSize bounds a record's JSON, and so what a gzip bomb can cost.
	maxSize = 128 << 20
	// secretRoom is how many gzipped bytes fit a Secret once they are base64.
	secretRoom = 3 * (1 << 20) / 4
)

// Encode gives the value that Helm keeps under a Secret's "release" key: JSON,
// gzipped, in base64. It refuses a record that [Decode] would find too large.
func Encode(r *Record) ([]byte, error) {
	text, err := r.bounded()
	if err != nil {
		return nil, err
	}
	packed, err := compress(text, gzip.BestSpeed)
	// Speed comes first, unless Helm's slower level may make the record fit one
	// Secret. A long inventory is cheaper to store apart, and Helm does not miss it.
	longInventory := r.State != nil && len(r.State.Objects) > 1000
	if err == nil && !longInventory && len(packed) > secretRoom && len(packed) < 3*secretRoom/2 {
		packed, err = compress(text, gzip.BestCompression)
	}
	if err != nil {
		return nil, fmt.Errorf("compress the release record: %w", err)
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// CheckSize returns the error that [Encode] gives for a record over the limit.
func (r *Record) CheckSize() error {
	size := len(r.Manifest) + len(r.rest) + len(r.Chart.rest)
	for _, hook := range r.Hooks {
		size += len(hook.Manifest)
	}
	// JSON needs at most six bytes for one, so a small record is not encoded to find out.
	if size < maxSize/8 {
		return nil
	}
	_, err := r.bounded()
	return err
}

func (r *Record) bounded() ([]byte, error) {
	text, err := r.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("encode the release record: %w", err)
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("the release record has %d MiB and the limit is %d MiB; divide the release", len(text)>>20, maxSize>>20)
	}
	return text, nil
}

func compress(text []byte, level int) ([]byte, error) {
	var out bytes.Buffer
	w, err := gzip.NewWriterLevel(&out, level)
	if err != nil {
		return nil, err
	}
	if _, err := w.Write(text); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// Decode reads what [Encode] or Helm wrote, gzipped or not. Its errors match
// [ErrDamaged] or [ErrNewerFormat], and quote nothing of the record.
func Decode(data []byte) (*Record, error) {
	if len(data) == 0 {
		return nil, fmt.Errorf("%w: it is empty", ErrDamaged)
	}
	text, err := base64.StdEncoding.AppendDecode(nil, data)
	if err != nil {
		return nil, fmt.Errorf("%w: it is cut short or not base64", ErrDamaged)
	}
	if bytes.HasPrefix(text, []byte{0x1f, 0x8b}) {
		text, err = decompress(text)
	} else if len(text) > maxSize {
		err = errTooLarge
	}
	if err != nil {
		return nil, err
	}
	var r Record
	if err := r.UnmarshalJSON(text); err != nil {
		return nil, err
	}
	return &r, nil
}

var (
	errTooLarge = fmt.Errorf("%w: it unpacks to more than %d MiB", ErrDamaged, maxSize>>20)
	errGzip     = fmt.Errorf("%w: its gzip data is cut short or altered", ErrDamaged)
)

// trustedSize is how much is unpacked before the whole size is known.
const trustedSize = 16 << 20

func decompress(packed []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, errGzip
	}
	text, err := io.ReadAll(io.LimitReader(r, trustedSize))
	if err != nil {
		return nil, errGzip
	}
	if len(text) < trustedSize {
		return text, nil
	}
	// A large record is measured first, so that a bomb costs time but no memory.
	more, err := io.Copy(io.Discard, io.LimitReader(r, maxSize-trustedSize+1))
	if err != nil {
		return nil, errGzip
	}
	if trustedSize+more > maxSize {
		return nil, errTooLarge
	}
	text = make([]byte, trustedSize+more)
	if r.Reset(bytes.NewReader(packed)) != nil {
		return nil, errGzip
	}
	if _, err := io.ReadFull(r, text); err != nil {
		return nil, errGzip
	}
	return text, nil
}
