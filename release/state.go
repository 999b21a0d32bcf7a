package release

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/resource"
)

// stateFormat rises only when an older planrun would misread the state. A new
// member alone needs no new format, since unknown members are kept.
const stateFormat = 1

func (s *State) write() (encoded, error) {
	if s == nil {
		return nil, nil
	}
	return writeObject(s.rest,
		member{key: "format", value: stateFormat},
		member{key: "digest", value: s.Digest},
		member{"applies", s.Applies, len(s.Applies) == 0},
		member{key: "run", value: s.Run},
		member{"hookRuns", s.HookRuns, len(s.HookRuns) == 0},
		member{"interrupted", s.Interrupted, !s.Interrupted},
		member{"unseen", s.Unseen, !s.Unseen},
		member{"gaps", s.Gaps, len(s.Gaps) == 0},
		member{"outdated", s.Outdated, len(s.Outdated) == 0},
		member{"user", s.User, s.User == ""},
		member{"description", s.Description, s.Description == ""},
		member{"only", s.Only, len(s.Only) == 0},
		member{"owed", s.Owed, s.Owed == ""},
		member{"behind", s.Behind, len(s.Behind) == 0},
		member{"objects", tabulate(s.Objects), len(s.Objects) == 0},
		member{"leftovers", tabulate(s.Leftovers), len(s.Leftovers) == 0},
	)
}

func readState(data []byte) (*State, error) {
	var s State
	var format int
	var objects, leftovers table
	var err error
	s.rest, err = readObject(data,
		member{key: "format", value: &format},
		member{key: "digest", value: &s.Digest},
		member{key: "applies", value: &s.Applies},
		member{key: "run", value: &s.Run},
		member{key: "hookRuns", value: &s.HookRuns},
		member{key: "interrupted", value: &s.Interrupted},
		member{key: "unseen", value: &s.Unseen},
		member{key: "gaps", value: &s.Gaps},
		member{key: "outdated", value: &s.Outdated},
		member{key: "user", value: &s.User},
		member{key: "description", value: &s.Description},
		member{key: "only", value: &s.Only},
		member{key: "owed", value: &s.Owed},
		member{key: "behind", value: &s.Behind},
		member{key: "objects", value: &objects},
		member{key: "leftovers", value: &leftovers},
	)
	if err != nil {
		// A newer format may have changed a member that comes before its number.
		var header struct{ Format int }
		if json.Unmarshal(data, &header) == nil {
			format = header.Format
		}
	}
	switch {
	case format > stateFormat:
		return nil, fmt.Errorf("%w: it has format %d and this planrun reads format %d; upgrade planrun",
			ErrNewerFormat, format, stateFormat)
	case err != nil:
		return nil, fmt.Errorf("planrun's state: %w", err)
	case format < 1:
		return nil, errors.New("planrun's state has no format version")
	}
	if s.Objects, err = objects.entries(); err != nil {
		return nil, err
	}
	if s.Leftovers, err = leftovers.entries(); err != nil {
		return nil, err
	}
	return &s, nil
}

// table holds entries column by column. What objects have in common is said
// once, and the hashes lie together, where gzip codes them best.
type table struct {
	Classes []class     `json:"classes"`
	Class   []int       `json:"class"`
	Name    []string    `json:"name"`
	Digest  []string    `json:"digest"`
	UID     []types.UID `json:"uid"`
	Fields  []string    `json:"fields"`
	// Stamp is missing if no entry has one.
	Stamp []string `json:"stamp,omitempty"`
}

type class struct {
	Group     string        `json:"group,omitempty"`
	Version   string        `json:"version"`
	Kind      string        `json:"kind"`
	Namespace string        `json:"namespace,omitempty"`
	Keep      resource.Keep `json:"keep,omitzero"`
	Held      bool          `json:"held,omitempty"`
	Found     bool          `json:"found,omitempty"`
}

func tabulate(entries []Entry) table {
	n := len(entries)
	t := table{
		Class: make([]int, n), Name: make([]string, n), Digest: make([]string, n),
		UID: make([]types.UID, n), Fields: make([]string, n),
	}
	numbers := map[class]int{}
	for i, e := range entries {
		c := class{e.Group, e.Version, e.Kind, e.Namespace, e.Keep, e.Held, e.Found}
		number, ok := numbers[c]
		if !ok {
			number = len(t.Classes)
			numbers[c] = number
			t.Classes = append(t.Classes, c)
		}
		t.Class[i], t.Name[i], t.Digest[i], t.UID[i], t.Fields[i] = number, e.Name, e.Digest, e.UID, e.Fields
		if e.Stamp != "" {
			if t.Stamp == nil {
				t.Stamp = make([]string, n)
			}
			t.Stamp[i] = e.Stamp
		}
	}
	return t
}

func (t table) entries() ([]Entry, error) {
	n := len(t.Name)
	if len(t.Class) != n || len(t.Digest) != n || len(t.UID) != n || len(t.Fields) != n {
		return nil, errors.New("the columns of its object table differ in length")
	}
	if n == 0 {
		return nil, nil
	}
	entries := make([]Entry, n)
	for i, number := range t.Class {
		if number < 0 || number >= len(t.Classes) {
			return nil, errors.New("its object table names a class that it lacks")
		}
		c := t.Classes[number]
		entries[i] = Entry{
			ID:      resource.ID{Group: c.Group, Kind: c.Kind, Namespace: c.Namespace, Name: t.Name[i]},
			Version: c.Version, Digest: t.Digest[i], UID: t.UID[i], Fields: t.Fields[i], Stamp: lo.NthOrEmpty(t.Stamp, i),
			Keep: c.Keep, Held: c.Held, Found: c.Found,
		}
	}
	return entries, nil
}
