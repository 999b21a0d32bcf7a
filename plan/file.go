package plan

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/planrun/planrun/resource"
)

const (
	fileFormat = "planrun-plan"
	// fileVersion rises whenever an older planrun would run the plan differently.
	fileVersion = 2
	maxFileSize = 256 << 20
)

// Save writes the whole plan in the form that [Load] reads. That includes the
// values of Secrets, so a file should have mode 0600.
func (p *Plan) Save(w io.Writer) error { return p.save(w, maxFileSize) }

func (p *Plan) save(w io.Writer, limit int) error {
	if err := p.Validate(); err != nil {
		return err
	}
	body, err := json.Marshal(flatten(p))
	if err != nil {
		return fmt.Errorf("save the plan: %w", err)
	}
	// The body is one line, so that converting line ends cannot change it.
	head := fmt.Appendf(nil, "{\"format\":%q,\"version\":%d,\"sha256\":%q,\n\"plan\":", fileFormat, fileVersion, checksum(body))
	tail := []byte("\n}\n")
	if len(head)+len(body)+len(tail) > limit {
		return fmt.Errorf("save the plan: it is larger than the limit of %d MiB", limit>>20)
	}
	for _, part := range [][]byte{head, body, tail} {
		if _, err := w.Write(part); err != nil {
			return fmt.Errorf("save the plan: %w", err)
		}
	}
	return nil
}

// Load reads a plan that [Plan.Save] wrote, and validates it. Its errors match
// [resource.ErrInvalid], and quote no manifest.
func Load(r io.Reader) (*Plan, error) { return load(r, maxFileSize) }

func load(r io.Reader, limit int) (*Plan, error) {
	// Editors and Windows shells add a byte order mark, with UTF-16 at times.
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("%w: read the saved plan: %w", resource.ErrInvalid, err)
	}
	if len(data) > limit {
		return nil, refusal("the file is larger than the %d MiB that a saved plan may have", limit>>20)
	}
	body, version, err := unwrap(data)
	if err != nil {
		return nil, err
	}
	var saved savedPlan
	if json.Unmarshal(body, &saved) != nil {
		return nil, damaged("its content does not have the form of a plan")
	}
	p, err := saved.restore()
	if err != nil {
		return nil, err
	}
	if err := p.Validate(); err != nil {
		return nil, err
	}
	if version == 1 {
		p.migrateV1(saved.shapeV1)
	}
	return p, nil
}

// unwrap checks the envelope, and returns the plan inside it and its format.
func unwrap(data []byte) (body []byte, version int, err error) {
	if data = bytes.TrimSpace(data); len(data) == 0 {
		return nil, 0, refusal("not a saved plan: the file is empty")
	}
	var envelope struct {
		Format  string          `json:"format"`
		Version int             `json:"version"`
		SHA256  string          `json:"sha256"`
		Plan    json.RawMessage `json:"plan"`
	}
	err = json.Unmarshal(data, &envelope)
	switch {
	case envelope.Format == fileFormat && envelope.Version > fileVersion:
		return nil, 0, refusal("the saved plan has format version %d and this planrun reads version %d; upgrade planrun, or make the plan again",
			envelope.Version, fileVersion)
	case err != nil && envelope.Format == "" && bytes.Contains(data[:min(len(data), 64)], []byte(fileFormat)):
		return nil, 0, damaged("it is cut short or not valid JSON")
	case envelope.Format != fileFormat:
		return nil, 0, refusal(`not a saved plan: "planrun plan --out FILE" writes one`)
	case err != nil || envelope.Version < 1:
		return nil, 0, damaged("its header is malformed")
	case envelope.SHA256 != checksum(envelope.Plan):
		return nil, 0, damaged("its checksum does not match, so it was changed after it was saved")
	}
	return envelope.Plan, envelope.Version, nil
}

func checksum(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

func refusal(format string, args ...any) error {
	return resource.Problems{{Message: fmt.Sprintf(format, args...)}}
}

func damaged(cause string) error {
	return refusal("the saved plan is damaged: %s; make the plan again", cause)
}
