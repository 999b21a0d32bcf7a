package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// variableOf names the environment variable of a flag.
func variableOf(flag string) string {
	return "PLANRUN_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// flagsFromEnv sets each flag that the command line left out from its variable,
// unless that is empty. The flag does not count as Changed: a variable is a
// default for many commands, so it must not clash with what one of them is given.
func flagsFromEnv(flags *pflag.FlagSet, getenv func(string) string) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		// PLANRUN_VERSION is what an install script would call the version to fetch.
		if flag.Changed || flag.Name == "help" || flag.Name == "version" {
			return
		}
		text := getenv(variableOf(flag.Name))
		if text == "" {
			return
		}
		var err error
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			err = list.Replace(strings.Split(text, ","))
		} else {
			err = flag.Value.Set(text)
		}
		if err != nil && flag.Value.Type() == "bool" {
			err = errors.New("use true or false")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("invalid value %q in %s: %w", text, variableOf(flag.Name), err))
		}
	})
	return errors.Join(errs...)
}
