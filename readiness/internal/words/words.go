// Package words tells what the words of a phase, a reason or a condition type
// say about an object. It knows ordinary English, and no vendor.
package words

import (
	"slices"
	"strings"
	"unicode"
)

// Tone is what a text says. Of several, the greatest prevails.
type Tone int

// The tones.
const (
	Neutral Tone = iota
	Good
	// Busy is on its way, or not yet good.
	Busy
	Paused
	Bad
)

const (
	good = `accepted active admitted applied approved attached available bound complete completed compliant configured connected
		created current deployed done enabled established finished green healthy initialized initialised installed issued
		live normal ok online operational passed programmed provisioned published ready reconciled registered resolved running
		serving stable started succeed succeeded success successful successfully synced synchronized up updated uptodate valid verified`
	busy = `inprogress progress init initial new queued submitted scheduled requested unknown unready wait outofsync
		outdated rerun retry restart upgrade partial partially incomplete needed required unbound unsynced`
	paused = `paused suspended hibernated hibernating stopped`
	bad    = `aborted backoff broken canceled cancelled conflict crash crashed critical degraded denied disconnected down err
		error errored errors exceeded expired fail failed failing failure failures fatal faulted forbidden insufficient
		invalid lost misconfigured missing offline red refused rejected stalled stuck timedout timeout unable unauthorized
		unavailable unhealthy unreachable unrecoverable unschedulable unsuccessful unsupported cannot`
	// steady are the words in -ing that describe a working object rather than a change.
	steady = `running serving listening watching monitoring streaming replicating working existing warning routing logging`
)

func in(list, word string) bool {
	for entry := range strings.FieldsSeq(list) {
		if entry == word {
			return true
		}
	}
	return false
}

// Split cuts CamelCase, snake_case or a sentence into lower-case words.
func Split(text string) []string {
	var all []string
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		runes, start := []rune(field), 0
		for i := 1; i < len(runes); i++ {
			if unicode.IsUpper(runes[i]) && (unicode.IsLower(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
				all, start = append(all, strings.ToLower(string(runes[start:i]))), i
			}
		}
		all = append(all, strings.ToLower(string(runes[start:])))
	}
	return all
}

// Has reports whether text holds one of the space-separated words of list.
func Has(text, list string) bool {
	return slices.ContainsFunc(Split(text), func(word string) bool { return in(list, word) })
}

// EndsIn reports whether the last word of text is one of the space-separated words of list.
func EndsIn(text, list string) bool {
	all := Split(text)
	return len(all) > 0 && in(list, all[len(all)-1])
}

// Is reports whether text, whatever its case and separators, is one of the space-separated words of list.
func Is(text, list string) bool { return in(list, strings.Join(Split(text), "")) }

// Of returns the tone of a text.
func Of(text string) Tone {
	all := Split(text)
	// Phrases such as UpToDate and OUT_OF_SYNC are listed as one word.
	for i := range all {
		if tone := ofWord(strings.Join(all[i:], "")); i < len(all)-1 && len(all)-i <= 3 && tone != Neutral && !strings.HasSuffix(all[len(all)-1], "ing") {
			all = append(all[:i:i], strings.Join(all[i:], ""))
			break
		}
	}
	overall, negated := Neutral, false
	for _, word := range all {
		if in("no not non without", word) {
			negated = true
			continue
		}
		tone := ofWord(word)
		switch {
		case !negated || tone == Neutral:
		case tone == Good:
			tone, negated = Busy, false
		default:
			tone, negated = Good, false
		}
		overall = max(overall, tone)
	}
	if negated {
		return max(overall, Busy)
	}
	return overall
}

func ofWord(word string) Tone {
	switch {
	case in(bad, word):
		return Bad
	case in(paused, word):
		return Paused
	case in(good, word):
		return Good
	case in(busy, word), len(word) > 5 && strings.HasSuffix(word, "ing") && !in(steady, word):
		return Busy
	}
	return Neutral
}
