package release

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// MarshalJSON gives Helm's JSON form, with State under the key "planrun".
func (r *Record) MarshalJSON() ([]byte, error) {
	info, infoErr := writeObject(r.infoRest,
		timeMember("first_deployed", r.FirstDeployed),
		timeMember("last_deployed", r.LastDeployed),
		timeMember("deleted", r.Deleted),
		member{"description", r.Description, r.Description == ""},
		member{key: "status", value: r.Status},
		member{"notes", r.Notes, r.Notes == ""},
	)
	chart, chartErr := r.Chart.write()
	hooks, hooksErr := writeHooks(r.Hooks)
	state, stateErr := r.State.write()
	if err := errors.Join(infoErr, chartErr, hooksErr, stateErr); err != nil {
		return nil, err
	}
	return writeObject(r.rest,
		member{key: "name", value: r.Name},
		member{key: "namespace", value: r.Namespace},
		member{key: "version", value: r.Revision},
		member{key: "info", value: info},
		member{key: "chart", value: chart},
		member{"config", encoded(r.values), r.values == ""},
		member{key: "manifest", value: r.Manifest},
		member{"hooks", hooks, len(r.Hooks) == 0},
		member{"planrun", state, r.State == nil},
		member{"planrunRendering", r.rendering, r.rendering.Memo == nil && r.rendering.Unedited == nil},
	)
}

// UnmarshalJSON reads Helm's JSON form. Its errors match [ErrDamaged] or
// [ErrNewerFormat], and quote nothing of the record.
func (r *Record) UnmarshalJSON(data []byte) error {
	var read Record
	if err := read.read(data); err != nil {
		if errors.Is(err, ErrNewerFormat) {
			return err
		}
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	*r = read
	return nil
}

func (r *Record) read(data []byte) error {
	var info, chart, values, state json.RawMessage
	var hooks []json.RawMessage
	var err error
	r.rest, err = readObject(data,
		member{key: "name", value: &r.Name},
		member{key: "namespace", value: &r.Namespace},
		member{key: "version", value: &r.Revision},
		member{key: "info", value: &info},
		member{key: "chart", value: &chart},
		member{key: "config", value: &values},
		member{key: "manifest", value: &r.Manifest},
		member{key: "hooks", value: &hooks},
		member{key: "planrun", value: &state},
		member{key: "planrunRendering", value: &r.rendering},
	)
	if err != nil {
		return err
	}
	r.values = string(values)
	// The state comes first: a newer format explains whatever else looks wrong.
	if !absent(state) {
		if r.State, err = readState(state); err != nil {
			return err
		}
	}
	if absent(info) {
		return errors.New(`it has no "info"`)
	}
	r.infoRest, err = readObject(info,
		member{key: "first_deployed", value: (*helmTime)(&r.FirstDeployed)},
		member{key: "last_deployed", value: (*helmTime)(&r.LastDeployed)},
		member{key: "deleted", value: (*helmTime)(&r.Deleted)},
		member{key: "description", value: &r.Description},
		member{key: "status", value: &r.Status},
		member{key: "notes", value: &r.Notes},
	)
	if err != nil {
		return fmt.Errorf("info: %w", err)
	}
	if r.Chart, err = readChart(chart); err != nil {
		return err
	}
	for i, text := range hooks {
		hook, err := readHook(text)
		if err != nil {
			return fmt.Errorf("hook %d: %w", i+1, err)
		}
		r.Hooks = append(r.Hooks, hook)
	}
	return nil
}

func writeHooks(hooks []Hook) (encoded, error) {
	texts := make([][]byte, len(hooks))
	for i, h := range hooks {
		run, err := writeObject(h.runRest,
			timeMember("started_at", h.Started),
			timeMember("completed_at", h.Completed),
			member{key: "phase", value: h.Phase},
		)
		if err != nil {
			return nil, err
		}
		texts[i], err = writeObject(h.rest,
			member{key: "name", value: h.Name},
			member{key: "kind", value: h.Kind},
			member{key: "path", value: h.Path},
			member{key: "manifest", value: h.Manifest},
			member{"events", h.Events, len(h.Events) == 0},
			member{key: "last_run", value: run},
			member{"weight", h.Weight, h.Weight == 0},
			member{"delete_policies", h.DeletePolicies, len(h.DeletePolicies) == 0},
		)
		if err != nil {
			return nil, err
		}
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(texts, []byte(","))), nil
}

func readHook(data []byte) (h Hook, err error) {
	var run json.RawMessage
	h.rest, err = readObject(data,
		member{key: "name", value: &h.Name},
		member{key: "kind", value: &h.Kind},
		member{key: "path", value: &h.Path},
		member{key: "manifest", value: &h.Manifest},
		member{key: "events", value: &h.Events},
		member{key: "last_run", value: &run},
		member{key: "weight", value: &h.Weight},
		member{key: "delete_policies", value: &h.DeletePolicies},
	)
	if err != nil || absent(run) {
		return h, err
	}
	h.runRest, err = readObject(run,
		member{key: "started_at", value: (*helmTime)(&h.Started)},
		member{key: "completed_at", value: (*helmTime)(&h.Completed)},
		member{key: "phase", value: &h.Phase},
	)
	return h, err
}
