package main

import (
	"errors"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/planrun/planrun/release"
)

// labelsFlag adds a revision's labels to target each time that it is set; a value may be a comma list.
func labelsFlag(target *map[string]string) pflag.Value {
	return value[map[string]string]{target, "labels", func(text string) (map[string]string, error) {
		all := lo.Assign(*target)
		for pair := range strings.SplitSeq(text, ",") {
			key, value, found := strings.Cut(strings.TrimSpace(pair), "=")
			if !found {
				return nil, errors.New("use KEY=VALUE")
			}
			if err := release.ValidateLabel(key, value); err != nil {
				return nil, err
			}
			all[key] = value
		}
		return all, nil
	}}
}
