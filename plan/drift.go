package plan

import "github.com/planrun/planrun/resource"

// Drift is how one live object differs from the manifest that was deployed.
type Drift struct {
	Resource resource.ID `json:"resource"`
	// Missing is set if the object is gone, or on its way out.
	Missing bool         `json:"missing,omitempty"`
	Fields  []FieldDrift `json:"fields,omitempty"`
}

// FieldDrift is one field of a [Drift]. Before is the deployed value, and After the live one.
type FieldDrift struct {
	FieldDiff
	// Manager is the field manager that wrote the live value. Kubernetes keeps none for a removed field.
	Manager string `json:"manager,omitempty"`
	// Stays marks a field that the manifest lacks, and that a deploy therefore leaves as it is.
	Stays bool `json:"stays,omitempty"`
}
