package chart

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/downloader"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/registry"
	"helm.sh/helm/v4/pkg/repo/v1"

	"github.com/planrun/planrun/resource"
)

// The size limits. Helm's loader also refuses a chart that unpacks to more than 100 MiB.
const (
	maxDownloadBytes = 100 << 20
	maxValuesBytes   = 16 << 20
)

// Progress is the state of one download.
type Progress struct {
	// Name is what is fetched. It holds no credentials.
	Name string
	// Total is -1 if the server does not tell it.
	Bytes, Total int64
	Done         bool
}

// fetcher downloads for one call of [Load] or [ReadValues].
type fetcher struct {
	Options
	settings     *cli.EnvSettings
	repositories []*repo.Entry
	cache        cache
	// host is that of the chart itself, for which the credentials in Options are meant.
	host       string
	indexes    map[string]*index
	transports []*http.Transport
	progress   sync.Mutex
	warnings   []resource.Problem
}

func newFetcher(opts Options) (*fetcher, error) {
	settings := cli.New()
	file, err := repo.LoadFile(settings.RepositoryConfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read Helm's repositories: %w", err)
	}
	return &fetcher{
		Options: opts, settings: settings, repositories: file.Repositories,
		cache: cache{downloader.DiskCache{Root: settings.ContentCache}}, indexes: map[string]*index{},
	}, nil
}

func (f *fetcher) close() {
	for _, transport := range f.transports {
		transport.CloseIdleConnections()
	}
}

func (f *fetcher) warn(file, format string, args ...any) {
	f.warnings = append(f.warnings, resource.Problem{Source: resource.Source{File: file}, Message: fmt.Sprintf(format, args...)})
}

// get downloads address with the credentials and TLS settings of a repository.
// Helm's getter for HTTP cannot be cancelled, limited or watched, so its
// getters serve only the schemes that a Helm plugin adds.
func (f *fetcher) get(ctx context.Context, from repo.Entry, address string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fmt.Errorf("%q is not a URL", withoutPassword(address))
	}
	if scheme := req.URL.Scheme; scheme != "http" && scheme != "https" {
		plugin, err := getter.All(f.settings).ByScheme(scheme)
		if err != nil {
			return nil, fmt.Errorf("fetch %s: %w; use http, https or oci, or install the Helm plugin for it", withoutPassword(address), err)
		}
		data, err := plugin.Get(address, getter.WithURL(from.URL), getter.WithBasicAuth(from.Username, from.Password),
			getter.WithPassCredentialsAll(from.PassCredentialsAll), getter.WithTLSClientConfig(from.CertFile, from.KeyFile, from.CAFile))
		if err != nil {
			return nil, err
		}
		return readAll(data, maxDownloadBytes)
	}
	client, err := f.client(ctx, from, func(*http.Request) string { return withoutPassword(address) })
	if err != nil {
		return nil, err
	}
	if from.Username != "" && (from.PassCredentialsAll || origin(address) == origin(from.URL)) {
		req.SetBasicAuth(from.Username, from.Password)
	}
	if !strings.HasSuffix(req.URL.Path, ".yaml") {
		// Some servers call an archive's own gzip an encoding, which net/http would undo.
		req.Header.Set("Accept-Encoding", "identity")
		req.Header.Set("Accept", "application/gzip,application/octet-stream,*/*")
	}
	var data []byte
	resp, err := client.Do(req)
	if err == nil {
		defer func() { _ = resp.Body.Close() }()
		switch resp.StatusCode {
		case http.StatusOK:
			data, err = io.ReadAll(resp.Body)
		case http.StatusUnauthorized, http.StatusForbidden:
			err = fmt.Errorf("%s; give --username and --password, or add the repository with them to Helm", resp.Status)
		default:
			err = errors.New(resp.Status)
		}
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", withoutPassword(address), err)
	}
	return data, nil
}

// client returns an HTTP client whose responses end with ctx, obey the size
// limit, and show progress if name gives them one.
func (f *fetcher) client(ctx context.Context, from repo.Entry, name func(*http.Request) string) (*http.Client, error) {
	config := &tls.Config{InsecureSkipVerify: from.InsecureSkipTLSVerify} //nolint:gosec // The user asked for it.
	if from.CAFile != "" {
		authority, err := os.ReadFile(from.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the CA file: %w", err)
		}
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
		if !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("the CA file %s holds no certificate", from.CAFile)
		}
	}
	if from.CertFile != "" || from.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(from.CertFile, from.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read the client certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config}
	f.transports = append(f.transports, transport)
	retrying := registry.NewTransport(false)
	retrying.Base = transport
	return &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		// net/http keeps credentials on a redirect to another port or a subdomain.
		if req.Response != nil && !from.PassCredentialsAll && origin(req.URL.String()) != origin(from.URL) {
			req = req.Clone(ctx)
			req.Header.Del("Authorization")
		}
		resp, err := retrying.RoundTrip(req.WithContext(ctx))
		if err != nil || resp.StatusCode != http.StatusOK || req.Method == http.MethodHead {
			return resp, err
		}
		if resp.ContentLength > maxDownloadBytes {
			return nil, errors.Join(tooLarge(maxDownloadBytes), resp.Body.Close())
		}
		resp.Body = &meter{ReadCloser: resp.Body, fetcher: f, Progress: Progress{Name: name(req), Total: resp.ContentLength}}
		return resp, nil
	})}, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return r(req) }

// meter counts the bytes of a response.
type meter struct {
	io.ReadCloser
	Progress
	fetcher *fetcher
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	if m.Bytes += int64(n); m.Bytes > maxDownloadBytes {
		return 0, tooLarge(maxDownloadBytes)
	}
	if m.fetcher.OnProgress != nil && m.Name != "" && !m.Done {
		m.Done = errors.Is(err, io.EOF) || m.Bytes == m.Total
		m.fetcher.progress.Lock()
		defer m.fetcher.progress.Unlock()
		m.fetcher.OnProgress(m.Progress)
	}
	return n, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
}

func readAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

func readLimited(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readAll(file, limit)
}

// origin is the host and port that a URL leads to, with or without TLS.
func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	if u.Scheme == "http" {
		return "http://" + u.Hostname() + ":" + cmp.Or(u.Port(), "80")
	}
	return u.Hostname() + ":" + cmp.Or(u.Port(), "443")
}

var urlSecrets = regexp.MustCompile(`(://)(?:[^/]*@)?([^?]*)\??.*`)

// withoutPassword drops a URL's user and its query, where tokens travel.
func withoutPassword(address string) string { return urlSecrets.ReplaceAllString(address, "$1$2") }

// cache keeps archives in Helm's content cache, under their SHA-256, and notes
// which archive a question led to. A cache that cannot be written only costs time.
type cache struct{ disk downloader.DiskCache }

const answerSuffix = ".planrun"

func (c cache) read(key [sha256.Size]byte, suffix string) []byte {
	path, err := c.disk.Get(key, suffix)
	if err != nil {
		return nil
	}
	data, _ := os.ReadFile(path)
	return data
}

// archive returns nil unless the cache holds content with that digest.
func (c cache) archive(digest string) []byte {
	key, err := hex.DecodeString(digest)
	if err != nil || len(key) != sha256.Size {
		return nil
	}
	if data := c.read([sha256.Size]byte(key), downloader.CacheChart); sha256Of(data) == digest {
		return data
	}
	return nil
}

// keep returns the archive's digest.
func (c cache) keep(data []byte) string {
	key := sha256.Sum256(data)
	_, _ = c.disk.Put(key, bytes.NewReader(data), downloader.CacheChart)
	return hex.EncodeToString(key[:])
}

func (c cache) answer(question string) string {
	return string(c.read(sha256.Sum256([]byte(question)), answerSuffix))
}

func (c cache) note(question, answer string) {
	_, _ = c.disk.Put(sha256.Sum256([]byte(question)), strings.NewReader(answer), answerSuffix)
}

func sha256Of(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
