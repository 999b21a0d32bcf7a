package resource

import (
	"strings"

	"github.com/planrun/planrun/internal/marks"
)

// Marks is what the labels and annotations of an object in the cluster ask
// for, whichever tool they were written for.
type Marks struct {
	Keep Keep
	// Shared lets any release write the object, as [Policy.Shared] does.
	Shared bool
	// Hook says that Helm applied the object as a hook. Helm gives a hook no
	// ownership marks, so only this tells it from a stranger's object.
	Hook bool
	// Frozen asks that the object be neither written nor deleted. Keep.Always is set too.
	Frozen bool
	// KeepDrift spares changes made in the cluster, as [Policy.KeepDrift] does.
	KeepDrift bool
}

// Marks reads the object's labels and annotations.
func (l Live) Marks() Marks { return readMarks(l.Labels, l.Annotations, func(string, string) {}) }

// A mark protects an object. It counts as a label or an annotation, in a
// manifest or on the live object, and whatever other marks say.
type mark struct {
	key string
	// values gives the meaning of each word of the value, in lower case.
	values map[string]Marks
	// otherwise is the meaning of any other word: a typo must not cost data.
	otherwise Marks
}

var (
	kept   = Marks{Keep: Keep{Always: true}}
	frozen = Marks{Keep: Keep{Always: true}, Frozen: true}
)

// readMarks adds up the marks of every dialect. It calls unknown for a value
// that it does not know, and for which it keeps the object.
func readMarks(labels, annotations map[string]string, unknown func(key, word string)) Marks {
	sum := Marks{Hook: annotations[helmHook] != ""}
	read := func(m mark, value string) {
		for _, word := range markWords(value) {
			meaning, known := m.values[word]
			if !known {
				if meaning = m.otherwise; meaning.Keep.Always {
					unknown(m.key, word)
				}
			}
			sum.add(meaning)
		}
	}
	for _, m := range allMarks {
		value, ok := annotations[m.key]
		// planrun adds Helm's mark to what it protects, for Helm's eyes only.
		if added := m.key == marks.HelmKeep && value == "keep" && annotations[marks.KeepAdded] == "true"; ok && !added {
			read(m, value)
		}
		if value, ok := labels[m.key]; ok {
			read(m, value)
		}
	}
	for option, value := range syncOptions(annotations[argoSyncOptions]) {
		sum.add(Marks{Keep: Keep{OnPrune: option == "prune" && value != "true", OnUninstall: option == "delete" && value != "true"}})
	}
	return sum
}

func (m *Marks) add(other Marks) {
	m.Keep.Always = m.Keep.Always || other.Keep.Always
	m.Keep.OnPrune = m.Keep.OnPrune || other.Keep.OnPrune
	m.Keep.OnUninstall = m.Keep.OnUninstall || other.Keep.OnUninstall
	m.Shared = m.Shared || other.Shared
	m.Frozen = m.Frozen || other.Frozen
	m.KeepDrift = m.KeepDrift || other.KeepDrift
}

// markWords gives one empty word for an empty value, so that it is judged too.
func markWords(value string) []string {
	if list := words(strings.ToLower(value)); len(list) > 0 {
		return list
	}
	return []string{""}
}
