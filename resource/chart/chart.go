// Package chart makes a Helm chart the input of a release. Helm's own packages
// load it, merge its values and render it, so the objects are those that Helm
// would deploy.
//
// [Load] fetches a chart, [ReadValues] reads values as Helm's flags give them,
// and an [Input] of the two is what a deploy takes.
package chart

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/provenance"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/planrun/planrun/resource"
)

// Options say where a chart is and how to fetch it. They are Helm's flags of
// the same names, and Helm's repositories, registry logins and HELM_* variables
// count as they do there. The zero value works.
type Options struct {
	// Repo is the URL of a repository that holds the chart.
	Repo string
	// Version is a version or a range. Empty means the newest that is no
	// pre-release, or with Devel the newest of all.
	Version string
	Devel   bool
	// Verify refuses a chart that no key in Keyring has signed. An empty Keyring
	// means GnuPG's.
	Verify  bool
	Keyring string

	// Username and Password go only to the chart's own repository or registry,
	// unless PassCredentials is set.
	Username, Password        string
	PassCredentials           bool
	CAFile, CertFile, KeyFile string
	InsecureSkipTLSVerify     bool
	// PlainHTTP talks to registries without TLS.
	PlainHTTP bool

	// OnProgress is told of each download as it goes, one call at a time.
	OnProgress func(Progress)
}

// Chart is a loaded chart with all its dependencies. It never changes, so many
// releases can render it at once.
type Chart struct {
	helm *helmchart.Chart
	// digest covers all that a rendering can see of the chart.
	digest   string
	warnings []resource.Problem
}

// LooksUp reports whether a template of the chart or of a subchart may call lookup.
func (c *Chart) LooksUp() bool {
	for charts := []*helmchart.Chart{c.helm}; len(charts) > 0; charts = append(charts[1:], charts[0].Dependencies()...) {
		for _, template := range charts[0].Templates {
			if bytes.Contains(template.Data, []byte("lookup")) {
				return true
			}
		}
	}
	return false
}

// Is reports whether ref names a chart and not manifests: a directory with a
// Chart.yaml, an archive, an oci:// reference, or REPO/NAME in one of the
// user's Helm repositories. A path that exists is never taken for REPO/NAME.
func Is(ref string) bool {
	if registry.IsOCI(ref) {
		return true
	}
	info, err := os.Stat(ref)
	if err == nil && info.IsDir() {
		_, err := os.Stat(filepath.Join(ref, "Chart.yaml"))
		return err == nil
	}
	if strings.HasSuffix(ref, ".tgz") || strings.HasSuffix(ref, ".tar.gz") {
		return true
	}
	name, _, inRepo := strings.Cut(ref, "/")
	if err == nil || !inRepo {
		return false
	}
	f, err := newFetcher(Options{})
	return err == nil && f.repositoryNamed(name) != nil
}

// Load reads the chart that ref names: a directory, an archive or its URL,
// oci://HOST/PATH with an optional tag or digest, REPO/NAME, or NAME in
// [Options.Repo]. It fetches the dependencies that charts/ lacks, and writes
// only to Helm's cache. Unless ctx has ended, the error is a [resource.Problems].
func Load(ctx context.Context, ref string, opts Options) (*Chart, error) {
	c, err := load(ctx, ref, opts)
	switch {
	case err == nil:
		return c, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("load the chart %s: %w", withoutPassword(ref), context.Cause(ctx))
	}
	return nil, problem(withoutPassword(ref), err.Error())
}

func load(ctx context.Context, ref string, opts Options) (*Chart, error) {
	f, err := newFetcher(opts)
	if err != nil {
		return nil, err
	}
	defer f.close()
	loaded, dir, err := f.open(ctx, ref)
	if err != nil {
		return nil, err
	}
	switch meta := loaded.Metadata; {
	case meta.APIVersion != helmchart.APIVersionV1 && meta.APIVersion != helmchart.APIVersionV2:
		return nil, fmt.Errorf("a chart's apiVersion must be v1 or v2, not %q", meta.APIVersion)
	case meta.Type == "library":
		return nil, errors.New("a library chart cannot be deployed; deploy a chart that depends on it")
	case meta.Deprecated:
		f.warn(loaded.Name(), "this chart is deprecated")
	}
	if err := checkDecrypted(loaded.Values, "", false); err != nil {
		return nil, fmt.Errorf("values.yaml: %w", err)
	}
	if err := f.addDependencies(ctx, loaded, dir, 0); err != nil {
		return nil, err
	}
	// Each checkout gives the files new times, which must not make a new revision.
	loaded.StampModTimes(time.Time{})
	digest, err := settle(loaded)
	return &Chart{helm: loaded, digest: digest, warnings: f.warnings}, err
}

// open returns the chart without the dependencies that it lacks, and its
// directory if it has one.
func (f *fetcher) open(ctx context.Context, ref string) (*helmchart.Chart, string, error) {
	var packed archive
	info, err := os.Stat(ref)
	switch local := err == nil && f.Repo == ""; {
	case local && info.IsDir() && f.Verify:
		return nil, "", errors.New("a directory has no signature to verify; give the chart's archive, or leave out --verify")
	case local && info.IsDir():
		loaded, err := loader.LoadDir(ref)
		return loaded, ref, err
	case local:
		packed.name = filepath.Base(ref)
		packed.signature = func() ([]byte, error) { return readLimited(ref+".prov", maxValuesBytes) }
		packed.data, err = readLimited(ref, maxDownloadBytes)
	case f.Repo == "" && (filepath.IsAbs(ref) || strings.HasPrefix(ref, ".")):
	default:
		packed, err = f.fetch(ctx, ref)
	}
	if err != nil {
		return nil, "", err
	}
	loaded, err := packed.load()
	if err == nil && f.Verify {
		err = f.verify(packed, loaded)
	}
	return loaded, "", err
}

// archive is a packed chart.
type archive struct {
	data []byte
	// name is the file's, under which it was signed. A registry keeps none.
	name string
	// signature fetches the provenance file.
	signature func() ([]byte, error)
}

func (a archive) load() (*helmchart.Chart, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(a.data))
	if err != nil {
		return nil, fmt.Errorf("not a chart archive that can be read: %w", err)
	}
	return loaded, nil
}

func (f *fetcher) verify(packed archive, loaded *helmchart.Chart) error {
	keyring := f.Keyring
	if keyring == "" {
		home, _ := os.UserHomeDir()
		keyring = filepath.Join(cmp.Or(os.Getenv("GNUPGHOME"), filepath.Join(home, ".gnupg")), "pubring.gpg")
		if _, err := os.Stat(keyring); err != nil {
			keyring = strings.TrimSuffix(keyring, ".gpg") + ".kbx"
		}
	}
	keys, err := provenance.NewFromKeyring(keyring, "")
	if err != nil {
		return fmt.Errorf("cannot verify it: read the keyring: %w; name one with --keyring", err)
	}
	signature, err := packed.signature()
	if err != nil {
		return fmt.Errorf("cannot verify it without its provenance file: %w", err)
	}
	name := cmp.Or(packed.name, loaded.Name()+"-"+loaded.Metadata.Version+".tgz")
	if _, err := keys.Verify(packed.data, signature, name); err != nil {
		return fmt.Errorf("its signature does not verify with %s: %w", keyring, err)
	}
	return nil
}

// settle sorts the subcharts, which Helm's loader leaves in the order of a map,
// and returns a digest of the chart's content.
func settle(c *helmchart.Chart) (string, error) {
	slices.SortStableFunc(c.Dependencies(), func(a, b *helmchart.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	c.Raw = nil
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode([]any{c.Metadata, c.Values, c.Schema}); err != nil {
		return "", fmt.Errorf("the values of %s: %w", c.Name(), err)
	}
	files := slices.Concat(c.Templates, c.Files)
	slices.SortFunc(files, func(a, b *common.File) int { return cmp.Compare(a.Name, b.Name) })
	for _, file := range files {
		_, _ = fmt.Fprintf(hash, "%q %d\n", file.Name, len(file.Data))
		hash.Write(file.Data)
	}
	for _, sub := range c.Dependencies() {
		digest, err := settle(sub)
		if err != nil {
			return "", err
		}
		hash.Write([]byte(digest))
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// clone copies what Helm changes when it settles aliases, conditions and imported values.
func clone(c *helmchart.Chart) *helmchart.Chart {
	copied, meta := *c, *c.Metadata
	copied.Metadata, meta.Dependencies = &meta, slices.Clone(meta.Dependencies)
	for i, dependency := range meta.Dependencies {
		meta.Dependencies[i] = new(*dependency)
	}
	copied.SetDependencies()
	for _, sub := range c.Dependencies() {
		copied.AddDependency(clone(sub))
	}
	return &copied
}

func problem(file, message string) error {
	return resource.Problems{{Source: resource.Source{File: file}, Message: message}}
}
