package reconcile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// Holding is something that an object has, and that no other may have beside it.
type Holding struct {
	// What reads as in "node port 30080".
	What string
	// Certain is set if the API server itself enforces that. Otherwise a webhook or the scheduler may.
	Certain bool
}

// Holdings lists what an object holds, by its manifest or as it is live.
func Holdings(id resource.ID, object map[string]any) (all []Holding) {
	eachHolding(id, object, func(h Holding) bool {
		all = append(all, h)
		return false
	})
	return all
}

// Workloads is what [Rivals] gives for the kinds whose pods compete for a node's ports.
const Workloads = "workloads"

// Rivals names the objects with which one competes for its holdings. It is empty for a kind that has none.
func Rivals(id resource.ID) string {
	switch {
	case id.Group == "apps":
		return Workloads
	case id.Group == "" && id.Kind == "Service", id.Group == "networking.k8s.io" && id.Kind == "Ingress", !fields.Builtin(id.Group):
		return id.Kind
	}
	return ""
}

// LetGo gives a manifest that differs only in not having those holdings. It
// reports false if the object would have to be deleted for that.
func LetGo(r *resource.Resource, holdings []Holding) (*resource.Resource, bool) {
	interim := *r
	interim.Object = r.Object.DeepCopy()
	given := func(h Holding) bool { return slices.Contains(holdings, h) }
	eachHolding(r.ID, interim.Object.Object, given)
	return &interim, !slices.ContainsFunc(Holdings(r.ID, interim.Object.Object), given)
}

// customHosts is where Routes, HTTPRoutes, VirtualServers and their kin have their hosts.
var customHosts = []fields.Path{
	pathOf("spec", "host"), pathOf("spec", "virtualhost", "fqdn"),
	append(pathOf("spec", "hosts"), fields.Segment{Kind: fields.Wildcard}),
	append(pathOf("spec", "hostnames"), fields.Segment{Kind: fields.Wildcard}),
}

// eachHolding calls letGo for each holding. Only if that returns true is the object changed.
func eachHolding(id resource.ID, object map[string]any, letGo func(Holding) bool) {
	spec := fields.Map(object).Map("spec")
	spare := func(what any) string {
		sum := sha256.Sum256(fmt.Append(nil, id, what))
		return fmt.Sprintf("moved-%x", sum[:4])
	}
	switch {
	case Rivals(id) == "":
	case Rivals(id) == Workloads:
		pod := spec.Map("template", "spec")
		for _, container := range slices.Concat(pod.Maps("initContainers"), pod.Maps("containers")) {
			for _, port := range container.Maps("ports") {
				number := port.Int(lo.Ternary(pod.True("hostNetwork"), "containerPort", "hostPort"))
				if number != 0 && letGo(Holding{What: fmt.Sprintf("host port %d/%s", number, cmp.Or(port.Text("protocol"), "TCP"))}) {
					delete(port, "hostPort")
				}
			}
		}
	case id.Kind == "Service" && id.Group == "":
		for _, port := range spec.Maps("ports") {
			if number := port.Int("nodePort"); number != 0 && letGo(Holding{fmt.Sprint("node port ", number), true}) {
				// The server gives a port that names no node port the one that its name had.
				port["name"] = spare(port)
				delete(port, "nodePort")
			}
		}
		if number := spec.Int("healthCheckNodePort"); number != 0 {
			letGo(Holding{fmt.Sprint("node port ", number), true})
		}
		for _, field := range []string{"clusterIP", "loadBalancerIP"} {
			if address := spec.Text(field); address != "" && address != "None" {
				letGo(Holding{"address " + address, true})
			}
		}
	case id.Kind == "Ingress" && id.Group == "networking.k8s.io":
		for _, rule := range spec.Maps("rules") {
			host := rule.Text("host")
			for _, path := range rule.Maps("http", "paths") {
				if letGo(Holding{What: "path " + host + path.Text("path")}) {
					path["path"] = "/" + spare(host) + path.Text("path")
				}
			}
			if host != "" && letGo(Holding{What: "host " + host}) {
				rule["host"] = spare(host) + ".invalid"
			}
		}
	default:
		for _, path := range customHosts {
			if spec[path[1].Key] == nil {
				continue
			}
			// Replace writes even a value that stays, and a manifest is shared.
			copied := map[string]any{}
			pathOf("spec", path[1].Key).Copy(copied, object)
			changed := false
			path.Replace(copied, func(value any) any {
				if host, _ := value.(string); host != "" && letGo(Holding{What: "host " + host}) {
					changed = true
					return spare(host) + ".invalid"
				}
				return value
			})
			if changed {
				pathOf("spec", path[1].Key).Copy(object, copied)
			}
		}
	}
}
