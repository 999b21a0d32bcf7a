package release

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// unmodelled is a JSON object of the members that have no field, or empty. As a
// string it is immutable, so copies of a record can share it.
type unmodelled string

func (u unmodelled) members() (map[string]json.RawMessage, error) {
	members := map[string]json.RawMessage{}
	if u == "" {
		return members, nil
	}
	return members, json.Unmarshal([]byte(u), &members)
}

// member is a modelled member of a JSON object. For reading, value is a pointer.
type member struct {
	key   string
	value any
	omit  bool
}

// encoded is JSON of our own making. Unlike json.RawMessage it is not scanned
// again, which would double the cost of a large record.
type encoded []byte

// writeObject encodes members in their order, and then the rest.
func writeObject(rest unmodelled, members ...member) (encoded, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	out.Grow(lo.SumBy(members, member.room) + len(rest))
	out.WriteByte('{')
	for _, m := range members {
		if m.omit {
			continue
		}
		if out.Len() > 1 {
			out.WriteByte(',')
		}
		out.WriteString(`"` + m.key + `":`)
		switch value := m.value.(type) {
		case encoded:
			out.Write(value)
			continue
		case string:
			writeString(&out, value)
			continue
		}
		if err := encoder.Encode(m.value); err != nil {
			return nil, fmt.Errorf("encode %s: %w", m.key, err)
		}
		out.Truncate(out.Len() - 1) // the encoder's newline
	}
	if rest == "" {
		return append(out.Bytes(), '}'), nil
	}
	if out.Len() > 1 {
		out.WriteByte(',')
	}
	return append(out.Bytes(), rest[1:]...), nil
}

// room guesses the size of the member's JSON.
func (m member) room() int {
	text, _ := m.value.(string)
	raw, _ := m.value.(encoded)
	return 64 + len(text) + len(text)/8 + len(raw)
}

// writeString encodes text line by line: in one piece, the encoder's
// growing buffer would leave five times a large manifest as garbage.
func writeString(out *bytes.Buffer, text string) {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	out.WriteByte('"')
	for line := range strings.Lines(text) {
		quoted.Reset()
		_ = encoder.Encode(line) // a string always encodes
		out.Write(quoted.Bytes()[1 : quoted.Len()-len("\"\n")])
	}
	out.WriteByte('"')
}

var errNotObject = errors.New("its JSON is cut short or malformed")

// readObject fills the members that data has and returns the others. Its errors
// name a member but quote nothing, since a record holds the values of Secrets.
func readObject(data []byte, members ...member) (unmodelled, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return "", errNotObject
	}
	rest := map[string]json.RawMessage{}
	for decoder.More() {
		token, err := decoder.Token()
		key, ok := token.(string)
		if err != nil || !ok {
			return "", errNotObject
		}
		if i := slices.IndexFunc(members, func(m member) bool { return m.key == key }); i >= 0 {
			if decoder.Decode(members[i].value) != nil {
				return "", fmt.Errorf("%q is cut short or malformed", key)
			}
			continue
		}
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			return "", errNotObject
		}
		rest[key] = value
	}
	if _, err := decoder.Token(); err != nil {
		return "", errNotObject
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return "", errNotObject
	}
	return keep(rest)
}

func keep(members map[string]json.RawMessage) (unmodelled, error) {
	if len(members) == 0 {
		return "", nil
	}
	text, err := json.Marshal(members)
	return unmodelled(text), err
}

func absent(value json.RawMessage) bool { return value == nil || string(value) == "null" }

// helmTime reads Helm 3's "" as no time. Such a time is left out on writing,
// the one form that Helm 3 and 4 both accept.
type helmTime time.Time

func (t *helmTime) UnmarshalJSON(data []byte) error {
	if string(data) == `""` {
		return nil
	}
	return (*time.Time)(t).UnmarshalJSON(data)
}

func timeMember(key string, t time.Time) member { return member{key, t, t.IsZero()} }
