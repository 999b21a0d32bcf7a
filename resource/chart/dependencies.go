package chart

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

// maxNesting stops file:// dependencies that lead in a circle.
const maxNesting = 16

// addDependencies does in memory what "helm dependency build" does, for the
// dependencies that charts/ lacks. dir is empty for a chart from an archive.
func (f *fetcher) addDependencies(ctx context.Context, c *helmchart.Chart, dir string, depth int) error {
	vendored := slices.Clone(c.Dependencies())
	for i, wanted := range c.Metadata.Dependencies {
		named := func(sub *helmchart.Chart) bool { return sub.Name() == wanted.Name }
		fits := func(sub *helmchart.Chart) bool {
			return named(sub) && chartutil.IsCompatibleRange(wanted.Version, sub.Metadata.Version)
		}
		if slices.ContainsFunc(vendored, named) || slices.ContainsFunc(c.Dependencies(), fits) {
			continue
		}
		sub, err := f.dependency(ctx, c, i, dir, depth)
		if err == nil && !named(sub) {
			err = fmt.Errorf("its repository gave the chart %s", sub.Name())
		}
		if err != nil {
			if depth > 0 && errors.Is(err, errCircle) {
				return err
			}
			return fmt.Errorf("the dependency %s is not in charts/, and: %w", wanted.Name, err)
		}
		c.AddDependency(sub)
	}
	return nil
}

var errCircle = errors.New("file:// dependencies lead in a circle")

func (f *fetcher) dependency(ctx context.Context, c *helmchart.Chart, i int, dir string, depth int) (*helmchart.Chart, error) {
	wanted := c.Metadata.Dependencies[i]
	address := wanted.Repository
	if path, local := strings.CutPrefix(address, "file://"); local {
		switch {
		case dir == "":
			return nil, fmt.Errorf("an archive cannot refer to %s; package the chart with its dependencies", address)
		case depth == maxNesting:
			return nil, errCircle
		case !filepath.IsAbs(path):
			path = filepath.Join(dir, path)
		}
		sub, err := loader.LoadDir(path)
		if err != nil {
			return nil, err
		}
		if wanted.Version != "" && !chartutil.IsCompatibleRange(wanted.Version, sub.Metadata.Version) {
			return nil, fmt.Errorf("%s has the version %s, which is not %q", path, sub.Metadata.Version, wanted.Version)
		}
		return sub, f.addDependencies(ctx, sub, path, depth+1)
	}
	if address == "" {
		return nil, errors.New("it names no repository to fetch it from")
	}
	from := f.repositoryAt(address)
	if !strings.Contains(address, "://") {
		known := f.repositoryNamed(strings.TrimPrefix(strings.TrimPrefix(address, "@"), "alias:"))
		if known == nil {
			return nil, fmt.Errorf("its repository %q is not one of Helm's; run helm repo add", address)
		}
		from = f.withFlags(*known)
	}

	if c.Lock == nil {
		packed, err := f.fromRepository(ctx, from, wanted.Name, wanted.Version)
		if err != nil {
			return nil, err
		}
		sub, err := packed.load()
		if err == nil && sub.Metadata.Version != wanted.Version {
			f.warn(c.Name(), "there is no Chart.lock, so the dependency %s is the newest that matches %q, now %s; pin it with helm dependency update",
				wanted.Name, wanted.Version, sub.Metadata.Version)
		}
		return sub, err
	}
	pin := slices.IndexFunc(c.Lock.Dependencies, func(locked *helmchart.Dependency) bool {
		return locked != nil && locked.Name == wanted.Name && (locked.Repository == address || locked.Repository == from.URL) &&
			(wanted.Version == "" || chartutil.IsCompatibleRange(wanted.Version, locked.Version))
	})
	if pin < 0 {
		return nil, fmt.Errorf("the lock file pins no version of it that is %q from %s; run helm dependency update", wanted.Version, withoutPassword(address))
	}
	// A pinned version is fetched once, as Helm would leave it in charts/.
	version := c.Lock.Dependencies[pin].Version
	question := fmt.Sprintf("pin %q %q %q", from.URL, wanted.Name, version)
	packed := archive{data: f.cache.archive(f.cache.answer(question))}
	if packed.data == nil {
		var err error
		if packed, err = f.fromRepository(ctx, from, wanted.Name, version); err != nil {
			return nil, err
		}
		f.cache.note(question, f.cache.keep(packed.data))
	}
	return packed.load()
}
