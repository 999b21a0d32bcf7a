package stack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/chart"
	"github.com/planrun/planrun/resource/kustomize"
)

// loaders bounds the charts and manifests that are fetched and read at once.
const loaders = 8

// chartSource is all that the input of a chart's release is made of.
type chartSource struct {
	Chart    *chart.Chart `json:"chart"`
	Values   chart.Values `json:"values"`
	SkipCRDs bool         `json:"skipCRDs,omitempty"`
}

func (s *chartSource) input() resource.Input {
	// The file is the whole truth, so no values are kept from the last revision.
	return chart.Input{Chart: s.Chart, Values: s.Values, SkipCRDs: s.SkipCRDs, Reuse: chart.ResetValues}
}

// loader reads the inputs of a call, each chart and each release's manifests once.
type loader struct {
	*call
	mu        sync.Mutex
	charts    map[[3]string]func() (*chart.Chart, error)
	manifests map[*releaseSpec]func() (resource.Set, error)
	warnings  []string
}

// load gives each selected release its input, and reports all that is wrong with
// them. The others get one that is read only if it is rendered.
func (c *call) load(ctx context.Context) error {
	l := &loader{call: c, charts: map[[3]string]func() (*chart.Chart, error){}, manifests: map[*releaseSpec]func() (resource.Set, error){}}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.opts.Timeout, deploy.DefaultTimeout))
	defer cancel()
	all := lo.FlatMap(c.sites, func(s *site, _ int) []*instance { return s.wanted })
	errs := make([]error, len(all))
	var group errgroup.Group
	group.SetLimit(loaders)
	for i, in := range all {
		if in.input = (unread{l, in}); c.selects(in.name.text) {
			group.Go(func() error {
				in.input, errs[i] = l.read(ctx, in)
				return nil
			})
		}
	}
	_ = group.Wait() // No call fails.
	var problems resource.Problems
	for _, err := range errs {
		found, ok := errors.AsType[resource.Problems](err)
		if !ok && err != nil {
			return err
		}
		problems = append(problems, found...)
	}
	c.joint.Warnings = lo.Uniq(slices.Sorted(slices.Values(l.warnings)))
	return lo.Ternary[error](len(problems) > 0, lo.Uniq(problems), nil)
}

// unread is the input of a release that the call has not selected.
type unread struct {
	loader *loader
	*instance
}

func (u unread) Render(ctx context.Context, req resource.Request) (resource.Rendering, error) {
	input, err := u.loader.read(ctx, u.instance)
	if err != nil {
		return resource.Rendering{}, err
	}
	return input.Render(ctx, req)
}

func (l *loader) warn(at resource.Source, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.warnings = append(l.warnings, resource.Problem{Source: at, Message: fmt.Sprintf(format, args...)}.String())
}

// shared calls load for the first who asks for a key, and gives all its answer.
func shared[K comparable, V any](l *loader, known map[K]func() (V, error), key K, load func() (V, error)) (V, error) {
	l.mu.Lock()
	if known[key] == nil {
		known[key] = sync.OnceValues(load)
	}
	answer := known[key]
	l.mu.Unlock()
	return answer()
}

// path makes a path of the file one of the process. It never gives "-", which would be standard input.
func (s *Stack) path(given string) string {
	if filepath.IsAbs(given) || strings.Contains(given, "://") {
		return given
	}
	joined := filepath.Join(s.dir, given)
	return lo.Ternary(joined == "-", "./-", joined)
}

func (l *loader) read(ctx context.Context, in *instance) (resource.Input, error) {
	var problems resource.Problems
	// note keeps a problem at its own line if it has one, and else at the stack file's.
	note := func(at resource.Source, err error) {
		found, ok := errors.AsType[resource.Problems](err)
		if !ok && err != nil {
			found = resource.Problems{{Message: err.Error()}}
		}
		for _, p := range found {
			if p.Source.Line == 0 {
				p = resource.Problem{Source: at, Message: "release " + in.name.text + ": " + strings.TrimPrefix(p.String(), "-: ")}
			}
			problems = append(problems, p)
		}
	}
	if in.policy.text != "" {
		data, err := os.ReadFile(l.path(in.policy.text))
		if err == nil {
			in.rules, err = resource.ParsePolicyFile(l.path(in.policy.text), data)
		}
		note(in.policy.at, err)
	}

	var input resource.Input
	if in.chart.text == "" {
		set, err := shared(l, l.manifests, in.releaseSpec, func() (resource.Set, error) { return l.readManifests(in.manifests) })
		note(in.manifests[0].at, err)
		input = set
	} else {
		loaded, err := l.readChart(ctx, in)
		note(in.chart.at, err)
		in.source = &chartSource{Chart: loaded, Values: l.readValues(ctx, in, note), SkipCRDs: l.opts.SkipCRDs}
		input = in.source.input()
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("read the input of release %s: %w", in.name.text, ctx.Err())
	}
	return input, lo.Ternary[error](len(problems) > 0, problems, nil)
}

func (l *loader) readManifests(paths []word) (resource.Set, error) {
	return resource.Load(lo.Map(paths, func(p word, _ int) string { return l.path(p.text) }), resource.LoadOptions{
		Kustomize: func(dir string) ([]byte, error) {
			return kustomize.Build(dir, kustomize.Options{AllowRemote: l.opts.AllowRemote})
		},
	})
}

func (l *loader) readChart(ctx context.Context, in *instance) (*chart.Chart, error) {
	ref, opts, version := in.chart.text, l.opts.Charts, cmp.Or(in.override.version, in.releaseSpec.version)
	opts.Repo, opts.Version = in.repo.text, version.text
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	// REPO/NAME must not be taken for a directory where planrun happens to run.
	if opts.Repo == "" && !strings.Contains(ref, "://") && (strings.HasPrefix(ref, ".") || exists(l.path(ref)) || exists(ref)) {
		if ref = l.path(ref); !filepath.IsAbs(ref) && !strings.HasPrefix(ref, ".") {
			ref = "." + string(filepath.Separator) + ref
		}
		if version.text != "" {
			l.warn(version.at, "version has no effect on the local chart %s", in.chart.text)
		}
	}
	if report := opts.OnProgress; report != nil {
		opts.OnProgress = func(p chart.Progress) {
			l.mu.Lock()
			defer l.mu.Unlock()
			report(p)
		}
	}
	return shared(l, l.charts, [3]string{ref, opts.Repo, opts.Version}, func() (*chart.Chart, error) { return chart.Load(ctx, ref, opts) })
}

// readValues lays the cluster's values over the release's, and the environment's over both.
func (l *loader) readValues(ctx context.Context, in *instance, note func(resource.Source, error)) chart.Values {
	merged := chart.Values{}
	add := func(at resource.Source, sources chart.ValueSources) {
		sources.Base = merged
		next, err := chart.ReadValues(ctx, sources)
		if note(at, err); err == nil {
			merged = next
		}
	}
	for _, v := range slices.Concat(in.releaseSpec.values, in.override.values) {
		add(v.file.at, chart.ValueSources{Files: []string{lo.Ternary(v.inline != nil, "-", l.path(v.file.text))}, Stdin: bytes.NewReader(v.inline)})
	}
	lookup := lo.Ternary(l.opts.LookupEnv != nil, l.opts.LookupEnv, os.LookupEnv)
	for _, pair := range in.setFromEnv {
		key, variable := pair[0], pair[1]
		value, set := lookup(variable.text)
		if !set {
			note(variable.at, fmt.Errorf("setFromEnv: the environment variable %s is not set", variable.text))
			continue
		}
		if value == "" {
			l.warn(variable.at, "the environment variable %s is empty, and so is %s", variable.text, key.text)
		}
		add(key.at, chart.ValueSources{SetLiteral: []string{key.text + "=" + value}})
	}
	return merged
}
