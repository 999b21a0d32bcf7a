package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"

	"github.com/planrun/planrun/internal/redact"
)

// WriteJSON writes value and a line break; indent "" gives a single line. The
// data stay exact, and the characters that could act on a terminal or start
// a CI system's command, which encoding/json leaves as they are, are escaped.
func WriteJSON[T any](w io.Writer, value T, indent string) error {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	data := buffer.Bytes()
	if bytes.ContainsFunc(data, hidden) {
		data = escape(data)
	}
	if bytes.Contains(data, []byte("##")) {
		data = redact.CIMarker.ReplaceAll(data, []byte(`$1\u005b`))
	}
	_, err := w.Write(data)
	return err
}

func hidden(r rune) bool { return r >= 0x7f && unicode.In(r, unicode.Cc, unicode.Cf) }

func escape(data []byte) []byte {
	var escaped bytes.Buffer
	for _, r := range string(data) {
		if !hidden(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.Bytes()
}
