package stack

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/dag"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

const (
	apiVersion  = "planrun.dev/v1"
	maxFileSize = 8 << 20
)

// Stack is a stack file that has been read and checked. It never changes.
type Stack struct {
	name, namespace word
	// dir is what the file's paths are relative to.
	dir string
	// Each of releases and clusters comes after those that it needs. A file without clusters has one with no name.
	releases []*releaseSpec
	clusters []*clusterSpec
}

// node is what a release and a cluster have in common.
type node struct {
	name  word
	needs []word
}

type releaseSpec struct {
	node
	namespace, chart, repo, version, policy word
	values                                  []values
	// setFromEnv holds pairs of a key and a variable's name.
	setFromEnv [][2]word
	manifests  []word
	shape      plan.Shape
	timeout    time.Duration
}

// values is a file of values or, with inline set, values in the stack file itself.
type values struct {
	file   word
	inline []byte
}

type clusterSpec struct {
	node
	context   word
	overrides map[string]override
}

// override is what differs about a release on one cluster.
type override struct {
	at      resource.Source
	values  []values
	version word
	enabled bool
}

// Load reads a stack file, but none of the files that it names. The error is a
// [resource.Problems] with all that is wrong.
func Load(path string) (*Stack, error) {
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close() //nolint:errcheck // only read from
		data, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
	}
	if err != nil {
		return nil, resource.Problems{{Source: resource.Source{File: path}, Message: "the stack file cannot be read: " + lo.CoalesceOrEmpty(errors.Unwrap(err), err).Error()}}
	}
	return Parse(path, data)
}

// Parse is [Load] for a file's content. Its paths are relative to the directory of path.
func Parse(path string, data []byte) (*Stack, error) {
	r := &reader{file: path}
	if len(data) > maxFileSize {
		return nil, resource.Problems{{Source: resource.Source{File: path}, Message: fmt.Sprintf("a stack file has at most %d MiB", maxFileSize>>20)}}
	}
	s := &Stack{dir: filepath.Dir(path)}
	if root := r.document(data); root != nil && r.isStack(root) {
		r.readStack(root, s)
	}
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, func(a, b resource.Problem) int { return a.Source.Line - b.Source.Line })
		return nil, lo.Uniq(r.problems)
	}
	return s, nil
}

// Name returns the stack's name.
func (s *Stack) Name() string { return s.name.text }

// Namespace returns the namespace that the file gives, or "".
func (s *Stack) Namespace() string { return s.namespace.text }

// Clusters lists the names of the file's clusters; there are none if it deploys to the current context.
func (s *Stack) Clusters() []string {
	return lo.Compact(lo.Map(s.clusters, func(c *clusterSpec, _ int) string { return c.name.text }))
}

// isStack comes before all other checks: the keys of another kind or version are no typing slips.
func (r *reader) isStack(root *yaml.Node) bool {
	given := map[string]word{"apiVersion": {at: r.at(root)}, "kind": {at: r.at(root)}}
	for key, value := range r.entries(root, "a stack file") {
		given[key.Value] = word{value.Value, r.at(value)}
	}
	switch version, kind := given["apiVersion"], given["kind"]; {
	case root.Kind != yaml.MappingNode:
	case kind.text != "Stack":
		r.fail(kind.at, "not a stack file, which begins with apiVersion: %s and kind: Stack", apiVersion)
	case version.text != apiVersion:
		r.fail(version.at, "apiVersion is %q, and this planrun reads %s", version.text, apiVersion)
	default:
		return true
	}
	return false
}

func (r *reader) readStack(root *yaml.Node, s *Stack) {
	checked := func(string, *yaml.Node) {}
	var clusters *yaml.Node
	r.mapping(root, "the stack", keys{
		"apiVersion": checked, "kind": checked,
		"name": r.label(&s.name), "namespace": r.label(&s.namespace),
		"releases": r.list(func(_ string, n *yaml.Node) { s.releases = append(s.releases, r.readRelease(n)) }),
		"clusters": func(key string, n *yaml.Node) {
			clusters = n
			r.list(func(_ string, n *yaml.Node) { s.clusters = append(s.clusters, r.readCluster(n)) })(key, n)
		},
	})
	if s.name.text == "" {
		r.fail(r.at(root), "the stack has no name")
	}
	if len(s.releases) == 0 {
		r.fail(r.at(root), "the stack has no releases; 'stack uninstall' removes all of a stack")
	}
	if len(s.clusters) == 0 {
		// An emptied list must not send every release to whichever context is current.
		if s.clusters = []*clusterSpec{{}}; clusters != nil {
			r.fail(r.at(clusters), "clusters is empty; leave the key out to deploy to the current context")
		}
	}
	s.releases = ordered(r, "release", s.releases, func(spec *releaseSpec) node { return spec.node })
	s.clusters = ordered(r, "cluster", s.clusters, func(spec *clusterSpec) node { return spec.node })

	byName := lo.KeyBy(s.releases, func(spec *releaseSpec) string { return spec.name.text })
	for _, c := range s.clusters {
		for name, o := range c.overrides {
			if spec := byName[name]; spec == nil {
				r.fail(o.at, "%s", unknown("release", name, lo.Keys(byName)))
			} else if spec.chart.text == "" && (len(o.values) > 0 || o.version.text != "") {
				r.fail(o.at, "values and version are for a chart, and release %q has manifests", name)
			}
		}
	}
}

func unknown(what, name string, known []string) string {
	message := fmt.Sprintf("the stack has no %s %q", what, name)
	if near, ok := text.Nearest(name, known); ok {
		message += "; did you mean " + near + "?"
	}
	return message
}

func (r *reader) label(into *word) func(string, *yaml.Node) {
	return r.scalar(func(w word) error {
		if *into = w; len(validation.IsDNS1123Label(w.text)) > 0 {
			return fmt.Errorf("%q must have at most 63 lower-case letters, digits and '-', and start and end with a letter or digit", w.text)
		}
		return nil
	})
}

func (r *reader) selectors(into *[]resource.Selector) func(string, *yaml.Node) {
	return r.list(r.scalar(func(w word) error {
		selector, err := resource.ParseSelector(w.text)
		*into = append(*into, selector)
		return err
	}))
}

func (r *reader) values(into *[]values) func(string, *yaml.Node) {
	return r.list(func(_ string, n *yaml.Node) {
		given := values{file: word{n.Value, r.at(n)}}
		var err error
		if n.Kind == yaml.MappingNode {
			// They are read as a values file is, so that "yes" and 1000000 mean what they do there.
			given.inline, err = yaml.Marshal(n)
		}
		if *into = append(*into, given); err != nil || n.Kind == yaml.SequenceNode {
			r.fail(r.at(n), "each of values must be a file's path or a mapping")
		}
	})
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (r *reader) readRelease(n *yaml.Node) *releaseSpec {
	spec := &releaseSpec{}
	before := len(r.problems)
	r.mapping(n, "a release", keys{
		"name": r.scalar(func(w word) error {
			spec.name = w
			return release.ValidateName(w.text)
		}),
		"namespace": r.label(&spec.namespace), "needs": r.words(&spec.needs), "manifests": r.words(&spec.manifests),
		"chart": r.word(&spec.chart), "repo": r.word(&spec.repo), "version": r.word(&spec.version), "values": r.values(&spec.values),
		"policy": r.word(&spec.policy), "createNamespace": r.flag(&spec.shape.CreateNamespace), "adopt": r.flag(&spec.shape.Adopt),
		"skipWait": r.selectors(&spec.shape.SkipWait), "allowDelete": r.selectors(&spec.shape.AllowDelete),
		"timeout": r.scalar(func(w word) (err error) {
			if spec.timeout, err = time.ParseDuration(w.text); err != nil || spec.timeout <= 0 {
				return fmt.Errorf("%q is no duration such as 90s or 10m", w.text)
			}
			return nil
		}),
		"setFromEnv": func(key string, n *yaml.Node) {
			for name, variable := range r.entries(n, key) {
				// The text is not quoted: someone may have put the secret itself there.
				if variable.Tag != "!!str" || !variableName.MatchString(variable.Value) {
					r.fail(r.at(variable), "setFromEnv: %s must be given the name of an environment variable, without a $", name.Value)
				}
				spec.setFromEnv = append(spec.setFromEnv, [2]word{{name.Value, r.at(name)}, {variable.Value, r.at(variable)}})
			}
		},
	})
	isChart := spec.chart.text != ""
	switch {
	case len(r.problems) > before: // A key that seems to be missing may be the misspelt one.
	case spec.name.text == "":
		r.fail(r.at(n), "the release has no name")
	case isChart == (len(spec.manifests) > 0):
		r.fail(r.at(n), "release %q must have either a chart or manifests", spec.name.text)
	case !isChart && (spec.repo.text+spec.version.text != "" || len(spec.values)+len(spec.setFromEnv) > 0):
		r.fail(r.at(n), "repo, version, values and setFromEnv are for a chart, and release %q has manifests", spec.name.text)
	}
	return spec
}

var clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func (r *reader) readCluster(n *yaml.Node) *clusterSpec {
	spec := &clusterSpec{overrides: map[string]override{}}
	before := len(r.problems)
	r.mapping(n, "a cluster", keys{
		"name": r.scalar(func(w word) error {
			spec.name = w
			return lo.Ternary(clusterName.MatchString(w.text), nil, fmt.Errorf("%q must have at most 63 letters, digits, '.', '_' and '-'", w.text))
		}),
		"context": r.word(&spec.context), "needs": r.words(&spec.needs),
		"releases": func(_ string, n *yaml.Node) {
			for name, changes := range r.entries(n, "a cluster's releases") {
				o := override{at: r.at(name), enabled: true}
				r.mapping(changes, "what a cluster changes about a release", keys{"values": r.values(&o.values), "version": r.word(&o.version), "enabled": r.flag(&o.enabled)})
				spec.overrides[name.Value] = o
			}
		},
	})
	if len(r.problems) == before && (spec.name.text == "" || spec.context.text == "") {
		r.fail(r.at(n), "a cluster must have a name and a context")
	}
	return spec
}

// ordered checks the names and needs of releases or clusters, and puts each after those that it needs.
func ordered[T any](r *reader, what string, specs []T, nodeOf func(T) node) []T {
	nodes, places := lo.Map(specs, func(spec T, _ int) node { return nodeOf(spec) }), map[string]int{}
	for i, n := range nodes {
		if first, taken := places[n.name.text]; taken && n.name.text != "" {
			r.fail(n.name.at, "there is a %s %q on line %d already", what, n.name.text, nodes[first].name.at.Line)
		} else {
			places[n.name.text] = i
		}
	}
	var edges []dag.Edge
	var asked []word
	for i, n := range nodes {
		for _, need := range n.needs {
			if from, known := places[need.text]; known {
				edges, asked = append(edges, dag.Edge{From: from, To: i}), append(asked, need)
			} else {
				r.fail(need.at, "needs: %s", unknown(what, need.text, lo.Keys(places)))
			}
		}
	}
	g := dag.New(len(nodes), edges)
	order, acyclic := g.Order()
	if acyclic {
		return lo.Map(order, func(v, _ int) T { return specs[v] })
	}
	cycle := g.Cycle()
	slices.Reverse(cycle)
	names := lo.Map(cycle, func(e, _ int) string { return nodes[edges[e].To].name.text })
	lines := lo.Map(cycle, func(e, i int) string { return fmt.Sprintf("%s needs %s (%s)", names[i], asked[e].text, asked[e].at) })
	r.fail(asked[cycle[0]].at, "the %ss have a cycle: %s → %s\n%s", what, strings.Join(names, " → "), names[0], strings.Join(lines, "\n"))
	return specs
}
