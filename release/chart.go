package release

import (
	"encoding/json"
	"errors"
	"fmt"
)

// placeholderMark is a chart annotation, because those survive when Helm
// rewrites a record or rolls back to it.
const placeholderMark = "planrun.dev/placeholder"

// chartAPIVersion is written unless the chart came with another.
const chartAPIVersion = `"v2"`

func (c Chart) write() (encoded, error) {
	members, err := c.metadataRest.members()
	if err != nil {
		return nil, err
	}
	if members["apiVersion"] == nil {
		members["apiVersion"] = json.RawMessage(chartAPIVersion)
	}
	if c.Placeholder {
		if err := setPlaceholderMark(members, true); err != nil {
			return nil, err
		}
	}
	rest, err := keep(members)
	if err != nil {
		return nil, err
	}
	metadata, err := writeObject(rest,
		member{key: "name", value: c.Name},
		member{key: "version", value: c.Version},
		member{key: "appVersion", value: c.AppVersion},
	)
	if err != nil {
		return nil, err
	}
	return writeObject(c.rest, member{key: "metadata", value: metadata})
}

func readChart(data json.RawMessage) (c Chart, err error) {
	if absent(data) {
		return c, errors.New(`it has no "chart"`)
	}
	var metadata json.RawMessage
	if c.rest, err = readObject(data, member{key: "metadata", value: &metadata}); err != nil {
		return c, fmt.Errorf("chart: %w", err)
	}
	if absent(metadata) {
		return c, errors.New(`its chart has no "metadata"`)
	}
	rest, err := readObject(metadata,
		member{key: "name", value: &c.Name},
		member{key: "version", value: &c.Version},
		member{key: "appVersion", value: &c.AppVersion},
	)
	if err != nil {
		return c, fmt.Errorf("chart metadata: %w", err)
	}
	members, err := rest.members()
	if err != nil {
		return c, errNotObject
	}
	if string(members["apiVersion"]) == chartAPIVersion {
		delete(members, "apiVersion")
	}
	var annotations map[string]string
	if json.Unmarshal(members["annotations"], &annotations) == nil && annotations[placeholderMark] == "true" {
		c.Placeholder = true
		if err := setPlaceholderMark(members, false); err != nil {
			return c, err
		}
	}
	c.metadataRest, err = keep(members)
	return c, err
}

// setPlaceholderMark adds the mark to a chart's metadata, or takes it out.
func setPlaceholderMark(metadata map[string]json.RawMessage, set bool) (err error) {
	annotations := map[string]string{}
	if text := metadata["annotations"]; !absent(text) && json.Unmarshal(text, &annotations) != nil {
		return errors.New("the chart's annotations are malformed")
	}
	annotations[placeholderMark] = "true"
	if !set {
		delete(annotations, placeholderMark)
	}
	if len(annotations) == 0 {
		delete(metadata, "annotations")
		return nil
	}
	metadata["annotations"], err = json.Marshal(annotations)
	return err
}
