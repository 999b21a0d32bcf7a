package refs

import (
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

type podLabel struct{ namespace, key, value string }

// behind lists the workloads whose pods a Service selects.
func (g *Graph) behind(service int) []int {
	if g.labelled == nil {
		g.indexPodLabels()
	}
	selector := g.body(service).Map("spec", "selector")
	// Starting from the rarest label keeps a namespace of many Services linear.
	var candidates []int
	for key := range selector {
		list := g.labelled[podLabel{g.objects[service].ID.Namespace, key, selector.Text(key)}]
		if len(list) == 0 {
			return nil
		}
		if candidates == nil || len(list) < len(candidates) {
			candidates = list
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(i int) bool {
		for key := range selector {
			if value, ok := g.pods[i].labels[key].(string); !ok || value != selector.Text(key) {
				return true
			}
		}
		return false
	})
}

func (g *Graph) indexPodLabels() {
	g.labelled = map[podLabel][]int{}
	for i, p := range g.pods {
		// Charts give their Jobs the application's labels, but those serve nothing.
		if id := g.objects[i].ID; id.Group != "batch" {
			for key := range p.labels {
				label := podLabel{id.Namespace, key, p.labels.Text(key)}
				g.labelled[label] = append(g.labelled[label], i)
			}
		}
	}
}

// Services lists the Services through which a workload is reached.
func (g *Graph) Services(workload int) []int {
	if g.selecting == nil {
		g.selecting = map[int][]int{}
		for i, r := range g.objects {
			if kindOf(r.ID) == (groupKind{"", "Service"}) {
				for _, w := range g.behind(i) {
					g.selecting[w] = append(g.selecting[w], i)
				}
			}
		}
	}
	return g.selecting[workload]
}

// backend puts an object after the Service that ref names and the workloads
// behind it, which it returns.
func (g *Graph) backend(user int, ref fields.Map, pulls bool) []int {
	service, ok := g.byID[resource.ID{Kind: "Service", Namespace: ref.Text("namespace"), Name: ref.Text("name")}]
	if !ok {
		return nil
	}
	g.add(user, service, "makes the API server call", Rule{Strength: Backend, Pulls: pulls})
	workloads := g.behind(service)
	for _, w := range workloads {
		g.add(user, w, "makes the API server call", Rule{Strength: Backend, Ready: true, Pulls: pulls})
	}
	return workloads
}

// conversion puts a custom object after its CRD's conversion webhook. The CRD
// itself must not wait: an operator is seldom ready without it.
func (g *Graph) conversion(i int, crd definition) {
	if crd.ConversionService != nil {
		g.backend(i, crd.ConversionService, crd.Storage().Name != g.objects[i].Object.GroupVersionKind().Version)
	}
}

func needWebhookBackends(g *Graph, i int) {
	for _, webhook := range g.body(i).Maps("webhooks") {
		for _, w := range g.backend(i, webhook.Map("clientConfig", "service"), true) {
			if g.unmet[w] {
				g.awaitSecretMakers(i, g.objects[w].ID.Namespace)
			}
		}
	}
}

// awaitSecretMakers handles a backend whose Secret is made at run time. If a Job
// that makes it waited for the webhook, neither would ever start.
func (g *Graph) awaitSecretMakers(configuration int, namespace string) {
	fan := g.fan("jobs/"+namespace, "the Jobs of namespace "+namespace, "has a backend whose Secret may come from", advisory)
	if len(fan.Users) == 0 {
		for j, r := range g.objects {
			if kindOf(r.ID) == (groupKind{"batch", "Job"}) && r.ID.Namespace == namespace && len(g.patched(j)) == 0 {
				fan.Needs = append(fan.Needs, j)
			}
		}
	}
	fan.Users = appendOnce(fan.Users, configuration)
}

// needPatchedWebhook handles the Job that puts a CA into a webhook configuration.
// Started at once, it would crash until the backend was ready.
func needPatchedWebhook(g *Graph, i int) {
	for _, configuration := range g.patched(i) {
		g.add(i, configuration, "has an argument that names", Rule{Strength: Backend})
	}
}

// patched lists the webhook configurations that a Job names in a flag such as --webhook-name.
func (g *Graph) patched(job int) (configurations []int) {
	for _, container := range g.pods[job].spec.Maps("containers") {
		args := slices.Concat(container.List("command"), container.List("args"))
		for at, arg := range args {
			text, _ := arg.(string)
			flag, name, joined := strings.Cut(text, "=")
			if !strings.HasPrefix(flag, "-") || !strings.Contains(flag, "webhook") || strings.Contains(flag, "secret") || strings.Contains(flag, "service") {
				continue
			}
			if !joined && at+1 < len(args) {
				name, _ = args[at+1].(string)
			}
			for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
				if i, ok := g.byID[resource.ID{Group: registration, Kind: kind, Name: name}]; ok {
					configurations = append(configurations, i)
				}
			}
		}
	}
	return configurations
}
