package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/planrun/planrun/test/testbed"
)

func TestReferenceNamesEveryCommandAndFlag(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(testbed.Root(t), "docs", "cli.md"))
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]bool{}
	for _, match := range regexp.MustCompile("`--([a-z-]+)").FindAllStringSubmatch(string(data), -1) {
		documented[match[1]] = true
	}
	root := (&app{name: "planrun"}).rootCommand()
	exists := map[string]bool{"help": true, "version": true}
	stack, _, _ := root.Find([]string{"stack"})
	for _, cmd := range slices.Concat([]*cobra.Command{root}, root.Commands(), stack.Commands()) {
		if !strings.Contains(string(data), "`"+cmd.CommandPath()) {
			t.Errorf("docs/cli.md lacks the command %q", cmd.CommandPath())
		}
		if cmd.Example == "" {
			t.Errorf("%s has no example in its help", cmd.CommandPath())
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			exists[flag.Name] = true
			if !documented[flag.Name] && !flag.Hidden {
				t.Errorf("docs/cli.md lacks --%s of %s", flag.Name, cmd.CommandPath())
			}
		})
	}
	for name := range documented {
		if !exists[name] {
			t.Errorf("docs/cli.md has --%s, and no command does", name)
		}
	}
}
