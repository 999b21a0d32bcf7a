package chart

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"helm.sh/helm/v4/pkg/registry"
)

// fromRegistry fetches oci://HOST/PATH by its tag, its digest or a version range.
func (f *fetcher) fromRegistry(ctx context.Context, ref, version string) (archive, error) {
	u, err := url.Parse(ref)
	if err != nil || u.User != nil {
		return archive{}, errors.New("it is not of the form oci://HOST/PATH")
	}
	from := f.repositoryAt(ref)
	if f.PlainHTTP {
		from.URL = "http://" + u.Host
	}
	var pulling string
	httpClient, err := f.client(ctx, from, func(req *http.Request) string {
		if strings.Contains(req.URL.Path, "/manifests/") || req.URL.Query().Has("scope") {
			return ""
		}
		return pulling
	})
	if err != nil {
		return archive{}, err
	}
	options := []registry.ClientOption{
		registry.ClientOptHTTPClient(httpClient), registry.ClientOptEnableCache(true),
		registry.ClientOptCredentialsFile(f.settings.RegistryConfig), registry.ClientOptBasicAuth(from.Username, from.Password),
	}
	if f.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return archive{}, fmt.Errorf("read the registry logins: %w", err)
	}
	if _, u, err = client.ValidateReference(ref, version, u); err != nil {
		return archive{}, registryError(err)
	}

	// A tag can move, so only the digest that it has now finds a chart in the cache.
	tagged := u.Host + "/" + strings.TrimPrefix(u.Path, "/")
	repository, digest, pinned := strings.Cut(tagged, "@")
	if !pinned {
		manifest, err := client.Resolve(strings.ReplaceAll(tagged, "+", "_"))
		if err != nil {
			return archive{}, registryError(err)
		}
		digest = manifest.Digest.String()
	}
	if i := strings.LastIndexAny(repository, ":/"); repository[i] == ':' {
		repository = repository[:i]
	}
	exact := repository + "@" + digest
	packed := archive{data: f.cache.archive(f.cache.answer(exact)), signature: func() ([]byte, error) {
		pulling = ""
		pulled, err := client.Pull(exact, registry.PullOptWithChart(false), registry.PullOptWithProv(true))
		if err != nil {
			return nil, err
		}
		return pulled.Prov.Data, nil
	}}
	if packed.data == nil {
		pulling = "oci://" + tagged
		pulled, err := client.Pull(exact)
		if err != nil {
			return archive{}, registryError(err)
		}
		packed.data = pulled.Chart.Data
		f.cache.note(exact, f.cache.keep(packed.data))
	}
	return packed, nil
}

// registryError names the way on. The registry client has no typed errors for these.
func registryError(err error) error {
	switch text := strings.ToLower(err.Error()); {
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w; if the registry has no TLS, give --plain-http", err)
	case strings.Contains(text, "unauthorized"), strings.Contains(text, "credential"):
		return fmt.Errorf("%w; give --username and --password, or run helm registry login", err)
	}
	return err
}
