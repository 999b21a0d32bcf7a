package text

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/json"
)

const (
	// maxSimpleKey stays well below the 1024 characters within which a reader
	// must find a key's colon.
	maxSimpleKey = 512
	// maxDepth ends a value that holds itself. It is also the YAML readers' limit.
	maxDepth = 10000
)

// AppendYAML adds value to dst as one document that ends in a newline. Readers of
// YAML 1.1 and 1.2 take it for the same value, and no line starts with "---".
// As in JSON, a byte that is not UTF-8 becomes U+FFFD. It exists for speed: the
// general encoders go through JSON or reflection.
func AppendYAML(dst []byte, value any) ([]byte, error) {
	w := writer{out: dst}
	err := w.value(value, 0, false)
	return w.out, err
}

type writer struct {
	out []byte
	// keys is a stack that holds the sorted keys of every open mapping.
	keys []string
}

// value writes v and a newline. A collection's entries go at the given depth,
// the first of them on the current line unless that holds a key.
func (w *writer) value(v any, depth int, afterKey bool) error {
	if depth > maxDepth {
		return errors.New("a value is nested too deeply")
	}
	switch v := v.(type) {
	case map[string]any:
		if len(v) > 0 {
			return w.mapping(v, depth, afterKey)
		}
	case []any:
		if len(v) > 0 {
			return w.sequence(v, depth, afterKey)
		}
	case string, bool, int64, float64, nil:
	default:
		plain, err := viaJSON(v)
		if err != nil {
			return err
		}
		return w.value(plain, depth, afterKey)
	}
	if afterKey {
		w.out = append(w.out, ' ')
	}
	err := w.scalar(v, max(depth, 1))
	w.out = append(w.out, '\n')
	return err
}

func (w *writer) mapping(m map[string]any, depth int, afterKey bool) error {
	base := len(w.keys)
	for key := range m {
		w.keys = append(w.keys, key)
	}
	slices.Sort(w.keys[base:])
	if afterKey {
		w.out = append(w.out, '\n')
	}
	for i := range len(m) {
		if afterKey || i > 0 {
			w.indent(depth)
		}
		key, start := w.keys[base+i], len(w.out)
		w.out = appendInline(w.out, key)
		if len(w.out)-start > maxSimpleKey {
			w.out = append(slices.Insert(w.out, start, '?', ' '), '\n')
			w.indent(depth)
		}
		w.out = append(w.out, ':')
		if err := w.value(m[key], depth+1, true); err != nil {
			return err
		}
	}
	w.keys = w.keys[:base]
	return nil
}

func (w *writer) sequence(items []any, depth int, afterKey bool) error {
	if afterKey {
		w.out = append(w.out, '\n')
		depth-- // the dashes stand under their key, as kubectl has them
	}
	for i, item := range items {
		if afterKey || i > 0 {
			w.indent(depth)
		}
		w.out = append(w.out, "- "...)
		if err := w.value(item, depth+1, false); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) scalar(v any, depth int) error {
	switch v := v.(type) {
	case string:
		w.text(v, depth)
	case bool:
		w.out = strconv.AppendBool(w.out, v)
	case int64:
		w.out = strconv.AppendInt(w.out, v, 10)
	case float64:
		return w.float(v)
	case map[string]any:
		w.empty("{}", v == nil)
	case []any:
		w.empty("[]", v == nil)
	default:
		w.out = append(w.out, "null"...)
	}
	return nil
}

// empty writes a nil collection as null, which is what the server would be sent.
func (w *writer) empty(text string, isNil bool) {
	if isNil {
		text = "null"
	}
	w.out = append(w.out, text...)
}

func (w *writer) float(f float64) error {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return errors.New("a number is not finite")
	}
	start := len(w.out)
	w.out = strconv.AppendFloat(w.out, f, 'g', -1, 64)
	// YAML 1.1 takes 1e+21 for a string: a float needs its point.
	if number := w.out[start:]; !bytes.ContainsRune(number, '.') {
		if e := bytes.IndexByte(number, 'e'); e >= 0 {
			w.out = slices.Insert(w.out, start+e, '.', '0')
		}
	}
	return nil
}

func (w *writer) indent(depth int) {
	for range depth {
		w.out = append(w.out, ' ', ' ')
	}
}

// viaJSON converts the Go types that an embedder may leave in an object.
func viaJSON(v any) (any, error) {
	var plain any
	text, err := json.Marshal(v)
	if err != nil || json.Unmarshal(text, &plain) != nil {
		return nil, fmt.Errorf("a value of type %T has no JSON form", v)
	}
	return plain, nil
}
