package refs

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// referenceField matches the usual names of a field that names a built-in object:
// serviceAccountName, secretKeyRef, imagePullSecrets, existingConfigMap.
var referenceField = regexp.MustCompile(
	`(serviceaccount|secret|configmap|claim|storageclass|priorityclass|runtimeclass|ingressclass)(key)?(name|ref|reference|selector)?s?$`)

// referredKinds gives the kind for each stem of [referenceField].
var referredKinds = map[string]groupKind{
	"serviceaccount": {"", "ServiceAccount"}, "secret": {"", "Secret"}, "configmap": {"", "ConfigMap"},
	"claim": {"", "PersistentVolumeClaim"}, "storageclass": {storage, "StorageClass"},
	"priorityclass": {"scheduling.k8s.io", "PriorityClass"}, "runtimeclass": {"node.k8s.io", "RuntimeClass"},
	"ingressclass": {networking, "IngressClass"},
}

// objectField matches a field that refers to an object of any kind: sourceRef, clusterName.
var objectField = regexp.MustCompile(`^(.*?)(ref|reference|name)s?$`)

// customReader finds the references of one custom object, whose schema is not known, by the names of its fields.
type customReader struct {
	*Graph
	user int
	seen map[resource.ID]bool
}

func (g *Graph) customNeeds(i int) {
	spec := g.body(i).Map("spec")
	if g.pods[i].spec != nil {
		spec = maps.Clone(spec)
		delete(spec, "template") // It has been read as a pod template.
	}
	customReader{g, i, map[resource.ID]bool{g.objects[i].ID: true}}.walk("spec", spec)
}

func (c customReader) walk(path string, parent fields.Map) {
	for _, key := range slices.Sorted(maps.Keys(parent)) {
		values, isList := parent[key].([]any)
		if !isList {
			values = []any{parent[key]}
		}
		for _, value := range values {
			switch value := value.(type) {
			case string:
				c.read(path, key, fields.Map{"name": value})
			case map[string]any:
				c.read(path, key, value)
				c.walk(path+"."+key, value)
			}
		}
	}
}

// read follows the field path.key, if it is a reference to an object of the set.
func (c customReader) read(path, key string, ref fields.Map) {
	candidates := c.named(ref.Text("name"))
	if len(candidates) == 0 {
		return
	}
	field, own := strings.ToLower(key), c.objects[c.user].ID
	builtin, other := referenceField.FindStringSubmatch(field), objectField.FindStringSubmatch(field)
	for _, id := range candidates {
		rule := advisory
		switch {
		case c.seen[id] || id.Namespace != "" && id.Namespace != cmp.Or(ref.Text("namespace"), own.Namespace):
			continue
		case builtin != nil && referredKinds[builtin[1]] == kindOf(id):
			rule = needed
		case other != nil && ref.Text("kind") == id.Kind && inGroup(ref, id.Group):
		case other != nil && ref.Text("kind") == "" && id.Group == own.Group && other[1] == strings.ToLower(id.Kind):
		default:
			continue
		}
		c.seen[id] = true
		verb := "names in " + path + "." + key
		if producer, made := c.producers[id]; !c.refer(c.user, id, verb, rule) && made {
			c.add(c.user, producer, verb+" the Secret made from", rule)
		}
		if id.Kind == "ServiceAccount" {
			c.joinRights(c.user, id.Namespace, id.Name)
		}
	}
}

// canaries puts each Flagger Canary after all that it tries out: its target, and
// the ConfigMaps and Secrets of that target.
func (g *Graph) canaries() {
	canaryOf := map[int]int{}
	for i, ref := range g.Refs {
		if kindOf(g.objects[ref.User].ID) == (groupKind{"flagger.app", "Canary"}) && g.pods[ref.Need].spec != nil {
			g.Refs[i].Subject, canaryOf[ref.Need] = true, ref.User
		}
	}
	for _, ref := range g.Refs {
		canary, tried := canaryOf[ref.User]
		if kind := kindOf(g.objects[ref.Need].ID); tried && (kind == groupKind{"", "ConfigMap"} || kind == groupKind{"", "Secret"}) {
			g.add(canary, ref.Need, "tries out changes to", Rule{Strength: Advisory, Subject: true})
		}
	}
}

// inGroup is true also for a reference that gives no API group.
func inGroup(ref fields.Map, group string) bool {
	versioned, _, grouped := strings.Cut(ref.Text("apiVersion"), "/")
	if !grouped {
		versioned = ""
	}
	return cmp.Or(ref.Text("group"), ref.Text("apiGroup"), versioned, group) == group
}

// named lists the objects of a name, and the Secrets of that name that a controller will make.
func (g *Graph) named(name string) []resource.ID {
	if g.byName == nil {
		g.byName = map[string][]resource.ID{}
		for _, r := range g.objects {
			g.byName[r.ID.Name] = append(g.byName[r.ID.Name], r.ID)
		}
		for _, id := range slices.SortedFunc(maps.Keys(g.producers), resource.ID.Compare) {
			g.byName[id.Name] = append(g.byName[id.Name], id)
		}
		delete(g.byName, "")
	}
	return g.byName[name]
}
