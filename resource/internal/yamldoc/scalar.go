package yamldoc

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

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

var (
	typedTags = []string{"!!null", "!!bool", "!!int", "!!float", "!!binary"}
	// signedOctal is a number to the parser, and text to kubectl.
	signedOctal = regexp.MustCompile(`^0_*o_*[-+]`)
)

// scalar resolves a node as kubectl does: with the booleans of YAML 1.1, which
// the parser takes for text, with a timestamp as a string, and without an unknown tag.
func scalar(node *yaml.Node) (any, error) {
	if node.Style == 0 || node.Tag == "!!bool" {
		switch node.Value {
		case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
			return true, nil
		case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
			return false, nil
		}
	}
	if !slices.Contains(typedTags, node.Tag) || signedOctal.MatchString(node.Value) {
		return node.Value, nil
	}
	var value any
	if node.Decode(&value) != nil {
		return nil, errTag // The parser's error quotes the value.
	}
	switch value := value.(type) {
	case int:
		return int64(value), nil
	case uint64:
		return float64(value), nil
	case string:
		return string([]rune(value)), nil // As in JSON, a byte that is not UTF-8 becomes U+FFFD.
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
