package kustomize

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// quoting matches from where a message of kustomize's goes on to quote its input.
var quoting = regexp.MustCompile("(?s)(literal sources|line \\[\\d|patch: \"|patch from|for value|node contents|with value|map\\[|[{`\n]).*")

// quotedConfig matches the plugin configuration that precedes a plugin's error.
var quotedConfig = regexp.MustCompile("(?s) with config: `.*\n`")

// withoutValues makes a message of kustomize's safe to show.
func (s *survey) withoutValues(message string) string {
	message = quotedConfig.ReplaceAllString(message, "")
	if at := quoting.FindStringSubmatchIndex(message); at != nil {
		marker := message[at[2]:at[3]]
		message = strings.TrimRight(message[:at[0]], " :[")
		switch marker {
		case "literal sources":
			message += ": a literal is not KEY=VALUE"
		case "patch from":
			message += " patch"
		default:
			message += " (the rest is left out: it may quote a Secret)"
		}
	}
	// The longest first, so that no part of one is left over after a shorter one.
	slices.SortFunc(s.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range s.secrets {
		if len(secret) >= minSecretLength {
			message = strings.ReplaceAll(message, secret, "***")
		}
	}
	return credentials.ReplaceAllString(message, "://")
}

// minSecretLength keeps a value such as "1" from blotting out the message.
const minSecretLength = 4

func (s *survey) noteSecrets(document any) {
	object, _ := document.(map[string]any)
	if object["kind"] != "Secret" {
		return
	}
	for _, key := range []string{"data", "stringData"} {
		values, _ := object[key].(map[string]any)
		for _, value := range values {
			if text, ok := value.(string); ok {
				s.secrets = append(s.secrets, text)
			}
		}
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
