package chart

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// Values are a user's values for a chart, as they would stand in a values file.
type Values = map[string]any

// ValueSources are Helm's flags for values. As there, a later field wins over an
// earlier one, and within a field the last entry wins.
type ValueSources struct {
	// Base is what the rest is laid over. It may be changed.
	Base Values
	// Files are paths or URLs of values files, or "-" for Stdin.
	Files []string
	// Each of these holds KEY=VALUE in the syntax of Helm's flag of that name.
	SetJSON, Set, SetString, SetFile, SetLiteral []string
	// Stdin is nil for [os.Stdin].
	Stdin io.Reader
	// OnProgress is that of [Options].
	OnProgress func(Progress)
}

// mergeValues lays over on top of base, as a later values file does. It changes neither.
func mergeValues(base, over Values) Values { return loader.MergeMaps(base, over) }

// ReadValues merges the sources. The error is a [resource.Problems] with all
// that is wrong, and quotes no value.
func ReadValues(ctx context.Context, sources ValueSources) (Values, error) {
	values := mergeValues(Values{}, sources.Base)
	var problems resource.Problems
	fail := func(file string, err error) {
		problems = append(problems, resource.Problem{Source: resource.Source{File: file}, Message: err.Error()})
	}
	for _, name := range sources.Files {
		read, err := sources.readFile(ctx, name)
		if err != nil {
			fail(withoutPassword(name), err)
		}
		values = mergeValues(values, read)
	}
	for _, form := range []struct {
		flag  string
		given []string
		parse func(string, Values) error
	}{
		{"--set-json", sources.SetJSON, parseJSON},
		{"--set", sources.Set, strvals.ParseInto},
		{"--set-string", sources.SetString, strvals.ParseIntoString},
		{"--set-file", sources.SetFile, func(text string, into Values) error {
			return strvals.ParseIntoFile(text, into, func(name []rune) (any, error) {
				data, err := sources.read(ctx, string(name))
				if err != nil {
					err = fmt.Errorf("%s: %w", withoutPassword(string(name)), err)
				}
				return string(data), err
			})
		}},
		{"--set-literal", sources.SetLiteral, strvals.ParseLiteralInto},
	} {
		for _, text := range form.given {
			err := form.parse(text, values)
			key, _, assigns := strings.Cut(text, "=")
			switch {
			case err == nil:
			case form.flag == "--set-file":
				fail(form.flag, err)
			case !assigns || strings.HasPrefix(strings.TrimSpace(key), "{"):
				fail(form.flag, errors.New("it must be KEY=VALUE, or for --set-json a JSON object"))
			default:
				// Helm's message would quote what follows a comma, which may be half a password.
				fail(form.flag+" "+key, errors.New(`it cannot be parsed, or the key leads through a value that is no map; write a comma within a value as "\,", or use --set-literal`))
			}
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return values, nil
}

func parseJSON(text string, into Values) error {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return strvals.ParseJSON(text, into)
	}
	var object Values
	err := json.Unmarshal([]byte(text), &object)
	maps.Copy(into, mergeValues(into, object))
	return err
}

func (s ValueSources) readFile(ctx context.Context, name string) (Values, error) {
	data, err := s.read(ctx, name)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(name); len(data) == 0 && (name == "-" || err == nil && info.Mode()&fs.ModeNamedPipe != 0) {
		return nil, errors.New("the pipe is empty: did the command that writes it fail? For no values, write {}")
	}
	if tool := yamldoc.Cipher(string(data[:min(len(data), 64)])); tool != "" && tool != "SOPS" { // SOPS encrypts single values.
		return nil, fmt.Errorf("this file is encrypted with %s; %s", tool, decryptFirst)
	}
	values, err := loader.LoadValues(bytes.NewReader(data))
	if err != nil {
		if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
			return nil, errors.New("values must be a mapping")
		}
		_, cause, _ := strings.Cut(err.Error(), "yaml: ")
		return nil, errors.New(quoted.ReplaceAllString(cmp.Or(cause, err.Error()), hidden))
	}
	return values, checkDecrypted(values, "", true)
}

// quoted matches where the YAML parser repeats its input.
var quoted = regexp.MustCompile("`[^`]*`|'[^']{3,}'|map\\[.*")

func (s ValueSources) read(ctx context.Context, name string) ([]byte, error) {
	switch {
	case name == "-" && s.Stdin == nil:
		return readAll(os.Stdin, maxValuesBytes)
	case name == "-":
		return readAll(s.Stdin, maxValuesBytes)
	case !strings.Contains(name, "://"):
		data, err := readLimited(name, maxValuesBytes)
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("cannot be read: %w", failed.Err)
		}
		return data, err
	}
	f, err := newFetcher(Options{OnProgress: s.OnProgress})
	if err != nil {
		return nil, err
	}
	defer f.close()
	data, err := f.get(ctx, f.repositoryAt(name), name)
	if len(data) > maxValuesBytes {
		return nil, tooLarge(maxValuesBytes)
	}
	return data, err
}

const (
	decryptFirst = "decrypt it first, as in: -f <(sops decrypt FILE)"
	hidden       = "(hidden)"
)

// checkDecrypted refuses ciphertext that would be deployed as if it were the
// password. Values that carry their own SOPS metadata below the top level are
// meant for an operator in the cluster. Other tools' messages may be too, so they
// are refused only in a values file.
func checkDecrypted(value any, path string, inFile bool) error {
	switch value := value.(type) {
	case string:
		if tool := yamldoc.Cipher(value); tool == "SOPS" || tool == "Ansible Vault" {
			return fmt.Errorf("the value of %s is encrypted with %s; %s", path, tool, decryptFirst)
		} else if tool != "" && inFile {
			return fmt.Errorf("the value of %s is encrypted with %s; decrypt it first or, if a program in the cluster does that, give it with --set-file", path, tool)
		}
	case []any:
		for i, item := range value {
			if err := checkDecrypted(item, fmt.Sprintf("%s[%d]", path, i), inFile); err != nil {
				return err
			}
		}
	case Values:
		if sops, _ := value["sops"].(Values); sops["mac"] != nil {
			if path == "" {
				return errors.New("these values are encrypted with SOPS; " + decryptFirst)
			}
			return nil
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if err := checkDecrypted(value[key], strings.TrimPrefix(path+"."+key, "."), inFile); err != nil {
				return err
			}
		}
	}
	return nil
}

// eachLeaf visits every value that is neither a map nor a list.
func eachLeaf(value any, path string, visit func(path string, leaf any)) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			eachLeaf(item, fmt.Sprintf("%s[%d]", path, i), visit)
		}
	case Values:
		for key, item := range value {
			eachLeaf(item, path+"."+key, visit)
		}
	default:
		visit(path, value)
	}
}

var (
	secretKey = regexp.MustCompile(`(?i)pass|secret|token|key|credential|auth`)
	// schemaQuote matches the value that a JSON schema's complaint repeats.
	schemaQuote = regexp.MustCompile(`(?m)(at '[^']*': )'.*' (does not match pattern|is not valid \S+?)(:.*$| )`)
)

// withoutSecrets takes out of an error the values that may be secret. No Secret
// has been rendered yet that could tell which they are, so their keys must.
func withoutSecrets(text string, values Values) string {
	var secrets []string
	eachLeaf(values, "", func(path string, leaf any) {
		if secret, _ := leaf.(string); len(secret) >= 4 && secretKey.MatchString(path) {
			quoted := fmt.Sprintf("%q", secret)
			secrets = append(secrets, secret, quoted[1:len(quoted)-1])
		}
	})
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	text = schemaQuote.ReplaceAllString(text, "${1}the value $2 ")
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	return text
}
