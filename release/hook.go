package release

import (
	"slices"
	"strconv"
	"strings"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/resource"
)

// Helm passes over a stored event or delete policy that it does not know. Ours
// carry this prefix, so that they can never come to mean something to it.
const ignoredByHelm = "planrun-"

// newHook describes a hook of any dialect in Helm's terms. planrun itself reads
// the policy from the manifest's annotations again.
func newHook(res *resource.Resource, manifest string) Hook {
	hook := Hook{
		Name: res.ID.Name, Kind: res.ID.Kind, Path: sourcePath(res.Source),
		Manifest: manifest, Weight: res.Policy.Weight,
	}
	annotations := res.Object.GetAnnotations()
	helmEvents := commaList(annotations["helm.sh/hook"])
	test := slices.Contains(helmEvents, "test") || slices.Contains(helmEvents, "test-success")

	switch {
	case res.Policy.AwaitOnly:
		hook.Events = []string{ignoredByHelm + "await"}
	case res.Policy.Skip && test:
		// Only Helm ever runs this one, so Helm's annotations have the last word.
		hook.Events = []string{"test"}
		hook.DeletePolicies = commaList(annotations["helm.sh/hook-delete-policy"])
		if weight, err := strconv.Atoi(annotations["helm.sh/hook-weight"]); err == nil {
			hook.Weight = weight
		}
	case res.Policy.Skip:
		hook.Events = []string{ignoredByHelm + "skip"}
	default:
		for _, event := range res.Policy.Hooks {
			if event == resource.Sync || event == resource.OnFailure {
				event = ignoredByHelm + event
			}
			hook.Events = append(hook.Events, string(event))
		}
		if test {
			hook.Events = append(hook.Events, "test")
		}
		hook.DeletePolicies = deletePolicies(res, annotations)
	}
	return hook
}

func deletePolicies(res *resource.Resource, annotations map[string]string) []string {
	var policies []string
	// Helm does not look at a hook's keep mark.
	if cleanup := res.Policy.Cleanup; !res.Policy.Keep.Always && annotations[marks.HelmKeep] == "" {
		// Helm fails when it is to delete an object that has only a generateName.
		if cleanup.BeforeCreation && res.Object.GetName() != "" {
			policies = append(policies, "before-hook-creation")
		}
		if cleanup.Succeeded {
			policies = append(policies, "hook-succeeded")
		}
		if cleanup.Failed {
			policies = append(policies, "hook-failed")
		}
	}
	if len(policies) == 0 {
		// To Helm, no policy at all means before-hook-creation.
		return []string{ignoredByHelm + "never"}
	}
	return policies
}

func commaList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.ToLower(strings.TrimSpace(item)); item != "" {
			items = append(items, item)
		}
	}
	return items
}
