package resource

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/planrun/planrun/resource/internal/yamldoc"
)

const wayOut = "move it out of the directory, or name the manifest files one by one"

// foreignCause recognises a mapping that is not a manifest, and says what it is.
func (o *objectReader) foreignCause() string {
	apiVersion, kind := textAt(o.content, "apiVersion"), textAt(o.content, "kind")
	if sops := mapAt(o.content, "sops"); sops["mac"] != nil && o.mode.deploys() && kind != "SopsSecret" {
		return "this file is encrypted with SOPS; decrypt it first, as in: sops decrypt FILE | planrun apply - -r NAME"
	}
	switch {
	case strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/"):
		return "this is a kustomize " + kind + ", not an object for a cluster; name it kustomization.yaml and pass its directory"
	case kind == "Config" && apiVersion == "v1":
		return "this is a kubeconfig, not a manifest; " + wayOut
	case o.content["kind"] != nil || o.content["metadata"] != nil:
		return ""
	case o.mode == rendered:
		return "a document of this template's output has no kind and metadata"
	case o.content["name"] != nil && o.content["version"] != nil && (apiVersion == "v1" || apiVersion == "v2"):
		return chartMessage
	case apiVersion != "":
		return ""
	case strings.Contains(strings.ToLower(filepath.Base(o.file)), "values"):
		return "this looks like Helm values, not a manifest: it has no apiVersion and kind; give it to a chart with -f, and " + wayOut
	case o.content["LAST DEPLOYED"] != nil:
		return "this is the report of helm install or helm get all; use the output of helm template or helm get manifest"
	}
	return "this is not a Kubernetes manifest: it has no apiVersion and kind; " + wayOut
}

const chartMessage = "this is a Helm chart's Chart.yaml, not a manifest; give the chart's directory as the only path, as in: planrun apply CHART -r NAME"

// notAnObject explains a document that is a single scalar.
func notAnObject(value any) string {
	text, _ := value.(string)
	switch {
	case strings.HasPrefix(text, "version https://git-lfs."):
		return "this is a Git LFS pointer, not the file itself; run git lfs pull"
	case yamldoc.Cipher(text) != "":
		return yamldoc.EncryptedFile(yamldoc.Cipher(text))
	case strings.HasPrefix(text, "<"):
		return "this is HTML or XML, not a manifest; was a web page saved instead of the raw file?"
	case strings.Contains(text, "{{"):
		return yamldoc.TemplateMessage
	case isManifestName(text) && !strings.Contains(text, " "):
		return "this file holds only a path: it is probably a symbolic link that Git checked out as text (core.symlinks=false)"
	}
	return "expected a Kubernetes object, with apiVersion and kind, but found " + describe(value)
}

// isPullBanner recognises what helm template prints before a chart from a registry.
func isPullBanner(content map[string]any) bool {
	return textAt(content, "Pulled") != "" && hasOnlyKeys(content, "Pulled", "Digest")
}

func hasOnlyKeys(content map[string]any, keys ...string) bool {
	for key := range content {
		if !slices.Contains(keys, key) {
			return false
		}
	}
	return true
}
