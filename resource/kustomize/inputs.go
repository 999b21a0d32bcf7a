package kustomize

import (
	"bufio"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// inline checks YAML that f holds in a string, such as a patch. Kustomize would
// expand its aliases without a limit. It reports whether the text is sound.
func (s *survey) inline(f file, text string) bool {
	decoded, err := yamldoc.DecodeString(text)
	if err != nil {
		s.fail(resource.Source{File: f.name}, "in an inline patch or configuration: %v", err)
		return false
	}
	documents, issues := parse(decoded)
	lines := strings.Split(decoded, "\n")
	for _, issue := range issues {
		line := lines[min(issue.Line, len(lines))-1]
		s.fail(f.source(strings.TrimSpace(line)), "in an inline patch or configuration: %s", issue.Message)
	}
	for _, document := range documents {
		s.noteSecrets(document.Value)
	}
	return len(issues) == 0
}

// loaded checks an entry that kustomize reads as YAML: a file, or the YAML itself.
func (s *survey) loaded(f file, entry string) {
	switch info, err := os.Stat(f.resolve(entry)); {
	case entry == "":
	case isURL(entry):
		s.refuseRemote(f, entry)
	case err != nil:
		s.inline(f, entry) // If it is the path of a missing file, kustomize says so.
	case !info.IsDir():
		s.take(f.resolve(entry))
	}
}

// envFile checks a generator's file of KEY=VALUE lines. Kustomize quotes a line
// that is not UTF-8, makes a key of a line that only continues a value, and
// silently stops at a long line. No message here quotes any part of a line.
func (s *survey) envFile(f file, path string) {
	name := f.resolve(path)
	if info, err := os.Stat(name); err != nil || info.IsDir() || !s.fits(name) {
		return // Kustomize reports a missing file.
	}
	data, _ := os.ReadFile(name) //nolint:gosec // Reading the user's files is the job; kustomize reports a failure.
	text := strings.TrimPrefix(string(data), "\ufeff")
	if tool := yamldoc.Cipher(text); tool != "" {
		s.fail(resource.Source{File: name}, "%s", yamldoc.EncryptedFile(tool))
		return
	}
	for i, line := range strings.Split(text, "\n") {
		at, content := resource.Source{File: name, Line: i + 1}, strings.TrimLeftFunc(strings.TrimSuffix(line, "\r"), unicode.IsSpace)
		switch key, value, _ := strings.Cut(content, "="); {
		case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
			s.fail(at, "this line is not UTF-8; save the file as UTF-8")
		case len(line) >= bufio.MaxScanTokenSize:
			s.fail(at, "kustomize reads no line of an env file past %d KiB; give this value under files", bufio.MaxScanTokenSize>>10)
		case key == "" || content[0] == '#':
			continue
		case len(validation.IsConfigMapKey(key)) > 0:
			s.fail(at, `this line is not KEY=VALUE with a key of letters, digits, "-", "_" and "."; give a value of several lines under files`)
		default:
			s.secrets = append(s.secrets, value)
			continue
		}
		return
	}
}
