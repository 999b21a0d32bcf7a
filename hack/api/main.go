// Command api checks that the module in the current directory keeps the promises
// listed in api/, or with -write updates the listing.
//
// The promises are the exported names that the manual and the examples show. A
// line that goes, or changes, breaks somebody's code; a name that the docs newly
// show is a new promise, and must be made on purpose.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const listing = "api/planrun.txt"

func main() {
	write := flag.Bool("write", false, "update the listing")
	allowBreak := flag.Bool("break", false, "with -write, accept an incompatible change")
	flag.Parse()
	if err := run(".", *write, *allowBreak); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(module string, write, allowBreak bool) error {
	now, err := exported(module)
	if err != nil {
		return err
	}
	path := filepath.Join(module, listing)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	words, err := shownWords(module)
	if err != nil {
		return err
	}
	broken, added := without(listed, now), without(shown(now, words), listed)
	promised := slices.Sorted(slices.Values(append(without(listed, broken), added...)))
	switch {
	case len(broken) > 0 && (!write || !allowBreak):
		return fmt.Errorf("incompatible change: %s promises what is gone or different now:\n  %s", listing, strings.Join(broken, "\n  "))
	case write:
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(strings.Join(promised, "\n")+"\n"), 0o644)
	case len(added) > 0:
		return fmt.Errorf("shown in the docs but not in %s; run 'make api':\n  %s", listing, strings.Join(added, "\n  "))
	}
	return nil
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
