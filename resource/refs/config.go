package refs

import (
	"cmp"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// ConfigUse is one way in which a pod reads a ConfigMap or a Secret.
type ConfigUse struct {
	Config resource.ID
	// Key is empty if the pod reads all keys.
	Key string
	// Once says how the pod reads it only as it starts: "through its environment".
	// It is empty for a volume whose files the kubelet keeps up to date.
	Once string
}

// ConfigUses lists what the containers of a resolved object's pods read.
func ConfigUses(r *resource.Resource) (uses []ConfigUse) {
	spec := podOf(r).spec
	add := func(kind, name, key, once string) {
		if name != "" {
			uses = append(uses, ConfigUse{resource.ID{Kind: kind, Namespace: r.ID.Namespace, Name: name}, key, once})
		}
	}
	// addFiles adds the keys of a volume's source that appear at path within the volume, or at all.
	addFiles := func(kind, name string, source fields.Map, path, once string) {
		items := source.Maps("items")
		if len(items) == 0 {
			add(kind, name, path, once)
		}
		for _, item := range items {
			if file := item.Text("path"); path == "" || file == path || strings.HasPrefix(file, path+"/") {
				add(kind, name, item.Text("key"), once)
			}
		}
	}
	volumes := lo.KeyBy(spec.Maps("volumes"), func(volume fields.Map) string { return volume.Text("name") })
	for _, list := range []string{"initContainers", "containers"} {
		for _, container := range spec.Maps(list) {
			const environment = "through its environment"
			for _, source := range container.Maps("envFrom") {
				add("ConfigMap", source.Text("configMapRef", "name"), "", environment)
				add("Secret", source.Text("secretRef", "name"), "", environment)
			}
			for _, variable := range container.Maps("env") {
				from := variable.Map("valueFrom")
				add("ConfigMap", from.Text("configMapKeyRef", "name"), from.Text("configMapKeyRef", "key"), environment)
				add("Secret", from.Text("secretKeyRef", "name"), from.Text("secretKeyRef", "key"), environment)
			}
			for _, mount := range container.Maps("volumeMounts") {
				volume, path, once := volumes[mount.Text("name")], mount.Text("subPath"), ""
				switch {
				case path != "" || mount.Text("subPathExpr") != "":
					once = "through a subPath mount"
				case list == "initContainers" && container.Text("restartPolicy") != "Always":
					once = "in an init container"
				}
				for _, source := range append(volume.Maps("projected", "sources"), volume) {
					addFiles("ConfigMap", source.Text("configMap", "name"), source.Map("configMap"), path, once)
					addFiles("Secret", cmp.Or(source.Text("secret", "secretName"), source.Text("secret", "name")), source.Map("secret"), path, once)
				}
			}
		}
	}
	return uses
}
