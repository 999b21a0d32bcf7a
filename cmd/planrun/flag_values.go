package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/planrun/planrun/resource"
)

type value[T any] struct {
	target *T
	kind   string
	parse  func(string) (T, error)
}

func (v value[T]) Type() string { return v.kind }

// String is empty for the zero value, so that help shows no default for it.
func (v value[T]) String() string {
	var zero T
	if text := fmt.Sprint(*v.target); text != fmt.Sprint(zero) {
		return text
	}
	return ""
}

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.target = parsed
	}
	return err
}

// choiceFlag accepts one of the choices. Like the others, it takes its default from target.
func choiceFlag[T ~string](target *T, choices ...T) pflag.Value {
	return value[T]{target, "string", func(text string) (T, error) {
		if !slices.Contains(choices, T(text)) {
			return "", fmt.Errorf("use one of %s", strings.Join(choiceNames(choices), ", "))
		}
		return T(text), nil
	}}
}

// choiceNames gives the choices as plain strings.
func choiceNames[T ~string](choices []T) []string {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return names
}

// checkedFlag accepts a string that check has nothing against.
func checkedFlag(target *string, check func(string) error) pflag.Value {
	return value[string]{target, "string", func(text string) (string, error) { return text, check(text) }}
}

// durationFlag accepts a duration of at least least.
func durationFlag(target *time.Duration, least time.Duration) pflag.Value {
	return value[time.Duration]{target, "duration", func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		switch {
		case err != nil:
			return 0, errors.New("use a duration with its unit, such as 90s or 5m")
		case d < least:
			return 0, fmt.Errorf("it must be at least %s", least)
		}
		return d, nil
	}}
}

// intFlag accepts a whole number of at least least.
func intFlag(target *int, least int) pflag.Value {
	return value[int]{target, "int", func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			return 0, fmt.Errorf("use a whole number of at least %d", least)
		}
		return n, nil
	}}
}

// rateFlag accepts a finite number that is not negative.
func rateFlag(target *float32) pflag.Value {
	return value[float32]{target, "float", func(text string) (float32, error) {
		rate, err := strconv.ParseFloat(text, 32)
		if err != nil || rate < 0 || math.IsNaN(rate) || math.IsInf(rate, 0) {
			return 0, errors.New("use a number of at least 0")
		}
		return float32(rate), nil
	}}
}

// selectorsFlag adds to target each time that it is set; a value may be a comma list.
func selectorsFlag(target *[]resource.Selector) pflag.Value {
	return value[[]resource.Selector]{target, "selectors", func(text string) ([]resource.Selector, error) {
		all := *target
		for part := range strings.SplitSeq(text, ",") {
			selector, err := resource.ParseSelector(strings.TrimSpace(part))
			if err != nil {
				return nil, err
			}
			all = append(all, selector)
		}
		return all, nil
	}}
}
