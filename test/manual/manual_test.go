// Package manual_test keeps the manual true: it runs the commands of the README
// and the tutorial, and follows every link.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var (
	block = regexp.MustCompile("(?ms)^```(\\w*)(?: ([^\n]+))?\n(.*?)^```")
	// varying matches what differs from run to run: durations, times and pod names.
	varying = regexp.MustCompile(`\b\d+(\.\d+)?m?s\b|\d{4}-\d\d-\d\dT[\d:]+Z|(pod \w+)-[\w-]+`)
	// namespace is the one that the pages use, and that each run of the test replaces.
	namespace = regexp.MustCompile(`\bdemo\b`)
)

func read(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testbed.Root(t), page))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func normal(text string) string {
	return strings.Join(strings.Fields(varying.ReplaceAllString(text, "_")), " ")
}

// In a console block each "$ " line is run, and the lines below it must be in its
// output. It must exit 0, unless it ends in "# exit N". A block with a file name
// after its language is saved as that file.
func TestCommands(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			c, dir := testbed.Shared(t), t.TempDir()
			for name, target := range map[string]string{"examples": filepath.Join(testbed.Root(t), "examples"), "planrun": testbed.Binary(t)} {
				if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
					t.Fatal(err)
				}
			}
			commands := 0
			for _, found := range block.FindAllStringSubmatch(namespace.ReplaceAllString(read(t, page), c.NamespaceName(t)), -1) {
				language, file, body := found[1], found[2], found[3]
				if file != "" {
					save(t, filepath.Join(dir, file), body)
				}
				if language == "console" {
					for _, session := range strings.Split("\n"+body, "\n$ ")[1:] {
						run(t, c, dir, session)
						commands++
					}
				}
			}
			if commands == 0 {
				t.Error("the page has no commands")
			}
		})
	}
}

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, c *testbed.Cluster, dir, session string) {
	t.Helper()
	command, shown, _ := strings.Cut(session, "\n")
	wantCode := 0
	if _, code, ok := strings.Cut(command, "# exit "); ok {
		wantCode = int(code[0] - '0')
	}
	out := c.Run(t, "", "/bin/sh", "-c", `cd "$0" && PATH=$0:$PATH && `+command, dir)
	if out.Code != wantCode {
		t.Fatalf("%s: exit %d\n%s%s", command, out.Code, out.Stdout, out.Stderr)
	}
	for line := range strings.Lines(shown) {
		for part := range strings.SplitSeq(line, "...") {
			if !strings.Contains(normal(out.Stderr+out.Stdout), normal(part)) {
				t.Errorf("%s\nlacks %q:\n%s%s", command, part, out.Stderr, out.Stdout)
			}
		}
	}
}

// The make targets cannot run inside a test of their own; CI runs them.
func TestMakeTargetsExist(t *testing.T) {
	t.Parallel()
	targets := regexp.MustCompile("(?m)(?:^|`)make ([a-z-]+)").FindAllStringSubmatch(read(t, "README.md"), -1)
	if len(targets) == 0 {
		t.Fatal("the README names no make target")
	}
	for _, target := range targets {
		if !strings.Contains(read(t, "Makefile"), "\n"+target[1]+":") {
			t.Errorf("the Makefile has no target %s", target[1])
		}
	}
}

func TestLinks(t *testing.T) {
	t.Parallel()
	docs, _ := filepath.Glob(filepath.Join(testbed.Root(t), "docs", "*.md"))
	pages := []string{"README.md"}
	for _, doc := range docs {
		page := "docs/" + filepath.Base(doc)
		if pages = append(pages, page); !strings.Contains(read(t, "README.md"), "("+page+")") {
			t.Errorf("the README does not link to %s", page)
		}
	}
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	for _, page := range pages {
		for _, found := range link.FindAllStringSubmatch(block.ReplaceAllString(read(t, page), ""), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(filepath.Join(testbed.Root(t), target)); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if found[2] != "" && !slices.Contains(anchors(read(t, target)), found[2]) {
				t.Errorf("%s: %s has no heading #%s", page, target, found[2])
			}
		}
	}
}

func anchors(page string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}
