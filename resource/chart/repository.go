package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"helm.sh/helm/v4/pkg/helmpath"
	"helm.sh/helm/v4/pkg/registry"
	"helm.sh/helm/v4/pkg/repo/v1"

	"github.com/planrun/planrun/internal/text"
)

// fetch downloads the chart that the user named.
func (f *fetcher) fetch(ctx context.Context, ref string) (archive, error) {
	version := strings.TrimSpace(f.Version)
	if version == "" && f.Devel {
		version = ">0.0.0-0"
	}
	address, name := f.Repo, ref
	switch {
	case f.Repo != "":
	case registry.IsOCI(ref):
		f.host = origin(ref)
		return f.fromRegistry(ctx, ref, version)
	case strings.Contains(ref, "://"):
		f.host = origin(ref)
		return f.download(ctx, f.repositoryAt(ref), ref, "")
	default:
		var alias string
		alias, name, _ = strings.Cut(ref, "/")
		known := f.repositoryNamed(alias)
		if known == nil || name == "" {
			return archive{}, errors.New("there is no such file or directory, and it is not REPO/NAME in one of Helm's repositories; name its repository with --repo URL")
		}
		f.host = origin(known.URL)
		from := f.withFlags(*known)
		// As in Helm, the newest version is the newest as of the last "helm repo update".
		if data, err := os.ReadFile(filepath.Join(f.settings.RepositoryCache, helmpath.CacheIndexFile(alias))); err == nil {
			if packed, err := f.fromIndex(ctx, from, &index{data: data}, name, version); !errors.Is(err, errNotListed) {
				return packed, err
			}
		}
		return f.fromRepository(ctx, from, name, version)
	}
	f.host = origin(address)
	return f.fromRepository(ctx, f.repositoryAt(address), name, version)
}

func (f *fetcher) repositoryNamed(name string) *repo.Entry {
	entry, _ := lo.Find(f.repositories, func(e *repo.Entry) bool { return e != nil && e.Name == name })
	return entry
}

// repositoryAt returns the settings for an address: those of the Helm
// repository that it lies in, if any, and the options.
func (f *fetcher) repositoryAt(address string) repo.Entry {
	var best repo.Entry
	for _, e := range f.repositories {
		if e != nil && len(e.URL) > len(best.URL) && strings.HasPrefix(address+"/", strings.TrimSuffix(e.URL, "/")+"/") {
			best = *e
		}
	}
	best.URL = address
	return f.withFlags(best)
}

func (f *fetcher) withFlags(e repo.Entry) repo.Entry {
	if f.Username != "" && (f.PassCredentials || origin(e.URL) == f.host) {
		e.Username, e.Password = f.Username, f.Password
	}
	e.PassCredentialsAll = e.PassCredentialsAll || f.PassCredentials
	e.InsecureSkipTLSVerify = e.InsecureSkipTLSVerify || f.InsecureSkipTLSVerify
	e.CAFile, e.CertFile, e.KeyFile = cmp.Or(f.CAFile, e.CAFile), cmp.Or(f.CertFile, e.CertFile), cmp.Or(f.KeyFile, e.KeyFile)
	return e
}

// fromRepository fetches a chart by the repository's present index.
func (f *fetcher) fromRepository(ctx context.Context, from repo.Entry, name, version string) (archive, error) {
	if registry.IsOCI(from.URL) {
		return f.fromRegistry(ctx, strings.TrimSuffix(from.URL, "/")+"/"+name, version)
	}
	if f.indexes[from.URL] == nil {
		address, err := repo.ResolveReferenceURL(from.URL, "index.yaml")
		if err != nil {
			return archive{}, fmt.Errorf("the repository %q is not a URL", withoutPassword(from.URL))
		}
		data, err := f.get(ctx, from, address)
		if err != nil {
			return archive{}, err
		}
		f.indexes[from.URL] = &index{data: data}
	}
	return f.fromIndex(ctx, from, f.indexes[from.URL], name, version)
}

func (f *fetcher) fromIndex(ctx context.Context, from repo.Entry, list *index, name, version string) (archive, error) {
	// Parsing a large repository's index takes seconds, and the same index gives the same answer.
	question := fmt.Sprintf("index %s %q %q", sha256Of(list.data), name, version)
	digest, location, known := strings.Cut(f.cache.answer(question), " ")
	if !known {
		found, err := list.find(name, version)
		if err != nil {
			return archive{}, fmt.Errorf("the repository %s: %w", withoutPassword(from.URL), err)
		}
		digest, location = strings.ToLower(strings.TrimPrefix(found.Digest, "sha256:")), found.URLs[0]
		f.cache.note(question, digest+" "+location)
	}
	if registry.IsOCI(location) {
		return f.fromRegistry(ctx, location, "")
	}
	address, err := repo.ResolveReferenceURL(from.URL, location)
	if err != nil {
		return archive{}, fmt.Errorf("the index gives %q, which is not a URL", withoutPassword(location))
	}
	return f.download(ctx, from, address, digest)
}

// download fetches an archive, unless the cache holds its digest.
func (f *fetcher) download(ctx context.Context, from repo.Entry, address, digest string) (archive, error) {
	u, err := url.Parse(address)
	if err != nil {
		return archive{}, errors.New("it is not a URL")
	}
	packed := archive{data: f.cache.archive(digest), name: path.Base(u.Path), signature: func() ([]byte, error) {
		beside := *u
		beside.Path, beside.RawPath = u.Path+".prov", ""
		return f.get(ctx, from, beside.String())
	}}
	if packed.data != nil {
		return packed, nil
	}
	if packed.data, err = f.get(ctx, from, address); err != nil || digest == "" {
		return packed, err
	}
	if got := f.cache.keep(packed.data); got != digest {
		return packed, fmt.Errorf("%s has the digest %s, but the repository's index says %s; run helm repo update, or to take the archive as it is, give its URL as the chart",
			withoutPassword(address), got, digest)
	}
	return packed, nil
}

// index is a repository's index.yaml, parsed when it is first needed.
type index struct {
	data   []byte
	parsed *repo.IndexFile
}

var errNotListed = errors.New("its index lists no")

func (i *index) find(name, version string) (*repo.ChartVersion, error) {
	if i.parsed == nil {
		var err error
		if i.parsed, err = parseIndex(i.data); err != nil {
			return nil, err
		}
	}
	versions := i.parsed.Entries[name]
	if len(versions) == 0 {
		if near, ok := text.Nearest(name, slices.Sorted(maps.Keys(i.parsed.Entries))); ok {
			return nil, fmt.Errorf("%w chart %q; is %q meant?", errNotListed, name, near)
		}
		return nil, fmt.Errorf("%w chart %q", errNotListed, name)
	}
	found, err := i.parsed.Get(name, version)
	if err != nil || len(found.URLs) == 0 {
		return nil, fmt.Errorf("%w version of %s that matches %q; the newest is %s", errNotListed, name, cmp.Or(version, "*"), versions[0].Version)
	}
	return found, nil
}

// parseIndex goes by way of a file, since Helm parses an index from nothing else.
func parseIndex(data []byte) (*repo.IndexFile, error) {
	file, err := os.CreateTemp("", "planrun-index-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	parsed, err := repo.LoadIndexFile(file.Name())
	if err != nil {
		return nil, fmt.Errorf("its index.yaml is not that of a chart repository: %w", cmp.Or(errors.Unwrap(err), err))
	}
	return parsed, nil
}
