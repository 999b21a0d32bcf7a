package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// minBare is the length from which a value is hidden without quotes around it.
const minBare = 4

// needles is the set of all spellings of secret values. Each has two bytes or more.
type needles map[string]struct{}

func (n needles) addSubject(s subject) {
	if !s.hasSecrets() {
		return
	}
	n.addObject(s)
	// A manifest exported from a cluster may carry older values in a copy of itself.
	for key, value := range annotationsOf(s.object.Object) {
		var older map[string]any
		if text, ok := value.(string); ok && isCopy(key) && kubejson.Unmarshal([]byte(text), &older) == nil && older != nil {
			older["apiVersion"], older["kind"] = s.object.GetAPIVersion(), s.object.GetKind()
			n.addObject(subject{&unstructured.Unstructured{Object: older}, s.all, s.paths})
		}
	}
}

func (n needles) addObject(s subject) {
	marked := cloneObject(s.object.Object)
	s.markSecrets(marked)
	for key, field := range marked {
		encoded := (key == "data" && isSecret(s.object)) || key == "binaryData"
		mapLeaves(field, func(leaf any) any {
			if s, ok := leaf.(secret); ok {
				n.addValue(s.value, encoded)
			}
			return leaf
		})
	}
}

func (n needles) addValue(value any, encoded bool) {
	if _, ok := value.(bool); ok {
		return // hiding every "true" would garble messages and keep nothing secret
	}
	if number, ok := value.(float64); ok {
		n.add(strconv.FormatFloat(number, 'f', -1, 64)) // fmt would write 1.2345678e+07
	}
	text, ok := value.(string)
	if !ok {
		text = fmt.Sprint(value)
	}
	n.addText(text)
	if encoded {
		if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
			text = string(plain)
			n.addText(text)
		}
	}
	padded := base64.StdEncoding.EncodeToString([]byte(text))
	n.add(padded)
	n.add(strings.TrimRight(padded, "="))
}

func (n needles) addText(text string) {
	n.addEscaped(text)
	for line := range strings.Lines(text) {
		// A short line of a longer value, such as "}", tells nothing.
		if line = strings.TrimSpace(line); line != text && (len(line) >= minBare || line == strings.TrimSpace(text)) {
			n.addEscaped(line)
		}
	}
}

func (n needles) addEscaped(text string) {
	n.add(text)
	if !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' || strings.ContainsRune(`"\<>&`, c) }) {
		return
	}
	n.add(Text(text))
	for _, form := range []string{unquoted(strconv.Quote(text)), jsonEscaped(text, true), jsonEscaped(text, false)} {
		n.add(form)
		// The API server quotes JSON within its messages.
		n.add(unquoted(strconv.Quote(form)))
	}
}

func (n needles) add(text string) {
	switch {
	case strings.TrimSpace(text) == "":
	case len(text) >= minBare:
		n[text] = struct{}{}
	default:
		for _, quote := range []string{`"`, `'`, "`", `\"`} {
			n[quote+text+quote] = struct{}{}
		}
	}
}

func jsonEscaped(text string, html bool) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(html)
	if encoder.Encode(text) != nil {
		return text
	}
	return unquoted(strings.TrimSuffix(out.String(), "\n"))
}

func unquoted(quoted string) string { return quoted[1 : len(quoted)-1] }
