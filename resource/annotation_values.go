package resource

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/internal/text"
)

// words cuts a list at commas and line ends.
func words(value string) []string {
	var list []string
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == '\n' }) {
		if word = strings.TrimSpace(word); word != "" {
			list = append(list, word)
		}
	}
	return list
}

// oneOf looks word up in any letter case, and reports it if it is not there.
func oneOf[T any](p *policyParser, a annotation, word string, meanings map[string]T) (T, bool) {
	word = strings.TrimSpace(word)
	for name, meaning := range meanings {
		if strings.EqualFold(name, word) {
			return meaning, true
		}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(meanings)), func(name string) bool { return name == "" })
	hint := ""
	if nearest, ok := text.Nearest(word, names); ok {
		hint = fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	p.invalid(a, "unknown value %q%s; use %s", word, hint, strings.Join(names, ", "))
	var none T
	return none, false
}

// listOf looks up each word of a list. ok is false if it has no known word.
func listOf[T any](p *policyParser, a annotation, meanings map[string]T) (list []T, ok bool) {
	given := words(a.value)
	if len(given) == 0 {
		given = []string{""}
	}
	for _, word := range given {
		if meaning, ok := oneOf(p, a, word, meanings); ok {
			list = append(list, meaning)
		}
	}
	return list, len(list) > 0
}

// choice makes a rule of a table of values.
func choice[T any](meanings map[string]T, set func(*policyParser, T)) func(*policyParser, annotation) {
	return func(p *policyParser, a annotation) {
		if meaning, ok := oneOf(p, a, a.value, meanings); ok {
			set(p, meaning)
		}
	}
}

func do(p *policyParser, action func(*policyParser)) { action(p) }

// unsupported makes a rule that refuses an annotation which planrun cannot
// follow. It is for those whose absence would change what is deployed.
func unsupported(instead string) func(*policyParser, annotation) {
	return func(p *policyParser, a annotation) { p.invalid(a, "planrun cannot follow it: %s", instead) }
}

// flag makes a rule of a boolean.
func flag(set func(*policyParser, bool)) func(*policyParser, annotation) {
	return func(p *policyParser, a annotation) {
		on, err := strconv.ParseBool(strings.TrimSpace(a.value))
		if err != nil {
			var ok bool
			if on, ok = oneOf(p, a, a.value, map[string]bool{"true": true, "false": false}); !ok {
				return
			}
		}
		set(p, on)
	}
}

// count makes a rule of a whole number of 0 or more.
func count(set func(*policyParser, int)) func(*policyParser, annotation) {
	return func(p *policyParser, a annotation) {
		n, err := strconv.ParseInt(strings.TrimSpace(a.value), 10, 32)
		if err != nil || n < 0 {
			p.invalid(a, "%q is not a whole number of 0 or more", a.value)
			return
		}
		set(p, int(n))
	}
}

func readWeight(p *policyParser, a annotation) {
	// A template leaves another tool's annotation empty where no weight is configured.
	if strings.TrimSpace(a.value) == "" && !strings.HasPrefix(a.key, ownPrefix) {
		return
	}
	weight, err := strconv.Atoi(strings.TrimSpace(a.value))
	if err != nil {
		p.invalid(a, `%q is not a whole number, such as "-5" or "10"`, a.value)
		return
	}
	p.Weight, p.weightGiven = weight, true
}

// duration reads "90s" or "5m", and a bare number as seconds.
func (p *policyParser) duration(a annotation) (time.Duration, bool) {
	text := strings.TrimSpace(a.value)
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		p.invalid(a, `%q is not a duration, such as "90s" or "5m"`, a.value)
		return 0, false
	}
	return d, true
}

// limit makes a rule of a duration for which zero would silently mean the default.
func limit(set func(*policyParser, time.Duration)) func(*policyParser, annotation) {
	return func(p *policyParser, a annotation) {
		switch d, ok := p.duration(a); {
		case ok && d == 0:
			p.invalid(a, "must be longer than zero")
		case ok:
			set(p, d)
		}
	}
}

func (p *policyParser) pattern(a annotation, byContainer *map[string]string) {
	if _, err := regexp.Compile(a.value); err != nil {
		p.invalid(a, "%v", err)
		return
	}
	if *byContainer == nil {
		*byContainer = map[string]string{}
	}
	(*byContainer)[a.variable] = a.value
}

// cleanups adds up a list of delete policies onto base; nil if it has none.
func cleanups(base *Cleanup, list []Cleanup) *Cleanup {
	for _, c := range list {
		if base == nil {
			base = &Cleanup{}
		}
		base.BeforeCreation = base.BeforeCreation || c.BeforeCreation
		base.Succeeded = base.Succeeded || c.Succeeded
		base.Failed = base.Failed || c.Failed
	}
	return base
}

// hookCleanup makes a rule of Helm's or Argo CD's delete policies, which add up.
func hookCleanup(meanings map[string]Cleanup) func(*policyParser, annotation) {
	return func(p *policyParser, a annotation) {
		if len(words(a.value)) > 0 {
			list, _ := listOf(p, a, meanings)
			p.hookCleanup = cleanups(p.hookCleanup, list)
		}
	}
}

var readPropagation = choice(
	map[string]metav1.DeletionPropagation{"Foreground": "Foreground", "Background": "Background", "Orphan": "Orphan"},
	func(p *policyParser, policy metav1.DeletionPropagation) { p.Propagation = policy })

// A moment is what one word of a hook annotation stands for. A test has none.
type moment struct {
	events []Event
	action Action
}

// moments returns the events that Helm, werf and planrun spell alike, and more.
func moments(more map[string]moment) map[string]moment {
	for _, e := range []Event{PreInstall, PostInstall, PreUpgrade, PostUpgrade, PreRollback, PostRollback, PreDelete, PostDelete} {
		more[string(e)] = moment{events: []Event{e}}
	}
	return more
}

func (p *policyParser) readMoments(a annotation, meanings map[string]moment) bool {
	list, ok := listOf(p, a, meanings)
	if !ok {
		return false
	}
	var events []Event
	var actions []Action
	for _, m := range list {
		events = append(events, m.events...)
		if m.action != "" {
			actions = append(actions, m.action)
		}
	}
	p.runAt(events, actions)
	return true
}
