package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/text"
)

// writeDiagnostics writes failure.txt, and for each object a directory with objects.yaml
// and one file for each container's log. It goes on past a file that fails.
func writeDiagnostics(dir, failure string, found []deploy.Diagnostic) error {
	errs := []error{writeTextFile(dir, "failure.txt", logText(failure))}
	taken := map[string]int{}
	for _, d := range found {
		name := fileName(d.Resource.Kind, d.Resource.Namespace, d.Resource.Name)
		// Two groups may share a kind, and a rollback may fail on the same object.
		if taken[name]++; taken[name] > 1 {
			name = fmt.Sprintf("%s~%d", name, taken[name])
		}
		errs = append(errs, writeDiagnostic(filepath.Join(dir, name), d))
	}
	return errors.Join(errs...)
}

func writeDiagnostic(dir string, d deploy.Diagnostic) error {
	var documents bytes.Buffer
	for _, object := range d.Objects {
		data, err := yaml.Marshal(object.Object)
		if err != nil {
			return fmt.Errorf("encode the state of %s: %w", d.Resource, err)
		}
		documents.WriteString("---\n")
		documents.Write(data)
	}
	errs := []error{writeTextFile(dir, "objects.yaml", documents.String())}
	for source, log := range d.Logs {
		errs = append(errs, writeTextFile(dir, fileName(source)+".log", logText(strings.Join(log, "\n"))))
	}
	return errors.Join(errs...)
}

func logText(s string) string { return strings.Join(text.Lines(s), "\n") + "\n" }

func writeTextFile(dir, name, content string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, name), publicFile, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}

// fileName gives one path element that every file system takes. An RBAC name,
// for one, may hold a colon or a backslash.
func fileName(parts ...string) string {
	name := strings.Map(func(r rune) rune {
		if r == '.' || r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return ' '
	}, strings.Join(parts, " "))
	name = strings.Trim(strings.Join(strings.Fields(name), "_"), ".")
	const half = 100
	if len(name) > 2*half {
		name = name[:half] + name[len(name)-half:]
	}
	if name == "" {
		return "_"
	}
	return name
}
