package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	markdownCode = regexp.MustCompile("(?s)```go\n.*?```|`[^`\n]+`")
	identifier   = regexp.MustCompile(`[A-Za-z_]\w*`)
	qualified    = regexp.MustCompile(`\b[a-z]+\.[A-Z]\w*`)
	// forContributors are the pages that show names without promising them.
	forContributors = []string{"docs/architecture.md", "docs/testing.md", "CHANGELOG.md"}
)

// shownWords collects the identifiers in the manual's code and in the examples.
func shownWords(module string) (map[string]bool, error) {
	words, root := map[string]bool{}, os.DirFS(module)
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		page := path.Ext(name) == ".md" && (path.Dir(name) == "docs" || name == "README.md") && !slices.Contains(forContributors, name)
		example := path.Base(name) == "example_test.go" ||
			strings.HasPrefix(name, "examples/") && path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go")
		if err != nil || !page && !example {
			return err
		}
		data, err := fs.ReadFile(root, name)
		code := string(data)
		if page {
			code = strings.Join(markdownCode.FindAllString(code, -1), " ")
		}
		for _, word := range slices.Concat(identifier.FindAllString(code, -1), qualified.FindAllString(code, -1)) {
			words[word] = true
		}
		return err
	})
	return words, err
}

// shown keeps the lines whose package, name and member are all among the words. A package
// below a top folder has names such as diff.Context that any page has by chance, so it must be spelt out.
func shown(lines []string, words map[string]bool) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		name, _, _ := strings.Cut(line, " ")
		parts := strings.Split(path.Base(name), ".")
		if strings.Contains(name, "/") {
			parts = append(parts, parts[0]+"."+parts[1])
		}
		return slices.ContainsFunc(parts, func(part string) bool { return !words[part] })
	})
}
