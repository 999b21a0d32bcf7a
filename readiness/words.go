package readiness

import (
	"slices"
	"strings"
	"unicode"
)

// tone is what the words of a phase, a reason or a condition type say about an
// object, in ordinary English and for no vendor in particular. toneOf several, the greatest prevails.
type tone int

const (
	neutral tone = iota
	good
	// busy is on its way, or not yet good.
	busy
	paused
	bad
)

const (
	goodWords = `accepted active admitted applied approved attached available bound complete completed compliant configured connected
		created current deployed done enabled established finished green healthy initialized initialised installed issued
		live normal ok online operational passed programmed provisioned published ready reconciled registered resolved running
		serving stable started succeed succeeded success successful successfully synced synchronized up updated uptodate valid verified
		allocated enforced insync reachable`
	busyWords = `inprogress progress init initial new queued submitted scheduled requested unknown unready wait outofsync
		outdated rerun retry restart upgrade partial partially incomplete needed required unbound unsynced
		yellow amber orange unspecified undefined deleted removed terminated drift drifted stale behind need needs`
	// changeWords name a change, which is under way unless another word says that it is over.
	changeWords = `maintenance bootstrap setup rollout rollback recovery failover switchover migration resize creation deletion
		initialization installation cleanup install deploy provision create update delete reconcile`
	pausedWords = `paused suspended hibernated hibernating stopped halted`
	badWords    = `aborted backoff broken canceled cancelled conflict crash crashed critical degraded denied disconnected down err
		error errored errors exceeded expired fail failed failing failure failures fatal faulted forbidden insufficient
		invalid lost misconfigured missing offline red refused rejected stalled stuck timedout timeout unable unauthorized
		unavailable unhealthy unreachable unrecoverable unschedulable unsuccessful unsupported cannot
		abandoned abnormal absent attention blocked corrupt corrupted dead evicted fallback fault faulty impaired killed mismatch notfound
		oomkilled orphan orphaned problem problems revoked rolledback terminal violated violation violations`
	// steadyWords are the words in -ing that describe a working object rather than a change.
	steadyWords = `running serving listening watching monitoring streaming replicating working existing warning routing logging
		accepting receiving following leading enforcing forwarding passing archiving nothing`
)

func in(list, word string) bool {
	for entry := range strings.FieldsSeq(list) {
		if entry == word {
			return true
		}
	}
	return false
}

// splitWords cuts CamelCase, snake_case or a sentence into lower-case words.
func splitWords(text string) []string {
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

// hasWord reports whether text holds one of the space-separated words of list.
func hasWord(text, list string) bool {
	return slices.ContainsFunc(splitWords(text), func(word string) bool { return in(list, word) })
}

// endsIn reports whether the last word of text is one of the space-separated words of list.
func endsIn(text, list string) bool {
	all := splitWords(text)
	return len(all) > 0 && in(list, all[len(all)-1])
}

// isWord reports whether text, whatever its case and separators, is one of the space-separated words of list.
func isWord(text, list string) bool { return in(list, strings.Join(splitWords(text), "")) }

// toneOf returns the tone of a text.
func toneOf(text string) tone {
	all := splitWords(text)
	// Phrases such as UpToDate and OUT_OF_SYNC are listed as one word.
	for i := range all {
		if t := ofWord(strings.Join(all[i:], "")); i < len(all)-1 && len(all)-i <= 3 && t != neutral && !strings.HasSuffix(all[len(all)-1], "ing") {
			all = append(all[:i:i], strings.Join(all[i:], ""))
			break
		}
	}
	overall, negated := neutral, false
	for _, word := range all {
		if in("no not non without", word) {
			negated = true
			continue
		}
		t := ofWord(word)
		switch {
		case !negated || t == neutral:
		case t == good:
			t, negated = busy, false
		default:
			t, negated = good, false
		}
		overall = max(overall, t)
	}
	if negated || overall == neutral && hasWord(text, changeWords) {
		return max(overall, busy)
	}
	return overall
}

func ofWord(word string) tone {
	switch {
	case in(badWords, word):
		return bad
	case in(pausedWords, word):
		return paused
	case in(goodWords, word):
		return good
	case slices.ContainsFunc([]string{"un", "in", "dis", "non", "not"}, func(prefix string) bool {
		// An inactive object may be idle as it should be.
		rest, negated := strings.CutPrefix(word, prefix)
		return negated && rest != "active" && in(goodWords, rest)
	}):
		return busy
	case in(busyWords, word), len(word) > 5 && strings.HasSuffix(word, "ing") && !in(steadyWords, word):
		return busy
	}
	return neutral
}
