package yamldoc

import (
	"encoding/base64"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var floatForm = regexp.MustCompile(`^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$`)

// plain resolves an unquoted scalar by kubectl's flavour of YAML 1.1, which the
// parser's own tags do not follow. A timestamp stays a string.
func plain(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	}
	switch c := text[0]; {
	case c == '.':
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f
		}
	case c == '+' || c == '-' || '0' <= c && c <= '9':
		if n := numeral(strings.ReplaceAll(text, "_", "")); n != nil {
			return n
		}
	}
	return text
}

func numeral(digits string) any {
	if i, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return i
	}
	if u, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return float64(u)
	}
	if floatForm.MatchString(digits) {
		if f, err := strconv.ParseFloat(digits, 64); err == nil {
			return f
		}
	}
	if bits, ok := strings.CutPrefix(digits, "0b"); ok {
		if i, err := strconv.ParseInt(bits, 2, 64); err == nil {
			return i
		}
	}
	return nil
}

// whole gives what a float becomes on kubectl's way through JSON: 1.0 is an integer.
func whole(f float64) any {
	if f == math.Trunc(f) && math.Abs(f) < 1e19 {
		if i, err := strconv.ParseInt(strconv.FormatFloat(f, 'f', -1, 64), 10, 64); err == nil {
			return i
		}
	}
	return f
}

var errTag = errors.New("the value does not fit its !! tag")

// scalar resolves a node. As in kubectl, an unknown tag is dropped.
func scalar(node *yaml.Node) (any, error) {
	if node.Style == 0 {
		return plain(node.Value), nil
	}
	if node.Style&yaml.TaggedStyle == 0 {
		return node.Value, nil
	}
	value, fits := plain(node.Value), false
	switch node.Tag {
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(node.Value)
		value, fits = string([]rune(string(data))), err == nil
	case "!!null":
		fits = value == nil
	case "!!bool":
		_, fits = value.(bool)
	case "!!int":
		_, fits = value.(int64)
	case "!!float":
		if i, ok := value.(int64); ok {
			value = float64(i)
		}
		_, fits = value.(float64)
	default:
		return node.Value, nil
	}
	if !fits {
		return nil, errTag
	}
	return value, nil
}

// keyText spells a key as kubectl does: 0x10 is "16", and on is "true".
func keyText(node *yaml.Node) (string, bool) {
	if node = target(node); node.Kind != yaml.ScalarNode {
		return "", false
	}
	value, _ := scalar(node)
	switch value := value.(type) {
	case string:
		return value, true
	case bool:
		return strconv.FormatBool(value), true
	case int64:
		return strconv.FormatInt(value, 10), true
	case float64:
		text := strconv.FormatFloat(value, 'g', -1, 32)
		return strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf", "NaN", ".nan").Replace(text), true
	}
	return "", false
}

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
