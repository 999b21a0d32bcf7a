// Package store keeps release records in Secrets, where Helm keeps its own.
package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/release"
)

// Store is a [release.Store] for the length of one run.
type Store struct {
	client *api.Client
	untidy atomic.Bool

	mu sync.Mutex
	// chunks names, for each split record, the chunks known to exist.
	chunks map[release.Key][]string
}

// New returns a store that uses client.
func New(client *api.Client) *Store {
	return &Store{client: client, chunks: map[release.Key][]string{}}
}

func (s *Store) secrets(namespace string) api.Collection[*corev1.Secret] {
	return api.In(s.client, api.Secrets(), api.SecretKind, namespace)
}

func (s *Store) metadata(namespace string) api.Collection[api.Meta] {
	return api.In(s.client, api.Metadata(), api.SecretKind, namespace)
}

// Get implements [release.Store].
func (s *Store) Get(ctx context.Context, key release.Key) (*release.Record, error) {
	name := release.SecretName(key)
	head, found, err := s.secrets(key.Namespace).Get(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("read the release record: %w", err)
	}
	if !found {
		return nil, fmt.Errorf("%w: %s has no revision %d", release.ErrNotFound, key.Name, key.Revision)
	}
	record, err := s.unpack(ctx, head)
	if err != nil {
		return nil, fmt.Errorf("revision %d: %w", key.Revision, err)
	}
	return record, nil
}

// Deployed returns those of a release's deployed revisions that can be read. It
// needs no revision number, so it can run beside [Store.List].
func (s *Store) Deployed(ctx context.Context, namespace, name string) []*release.Record {
	heads, _, _ := s.secrets(namespace).Labelled("owner=helm,status=deployed,name=" + name).List(ctx)
	return lo.FilterMap(heads, func(head *corev1.Secret, _ int) (*release.Record, bool) {
		record, err := s.unpack(ctx, head)
		return record, err == nil
	})
}

func (s *Store) unpack(ctx context.Context, head *corev1.Secret) (*release.Record, error) {
	names := release.ChunkNames(head)
	chunks, err := s.secrets(head.Namespace).Each(ctx, names)
	if err != nil {
		return nil, fmt.Errorf("read the release record: %w", err)
	}
	record, err := release.Unpack(head, lo.Values(chunks))
	if err == nil {
		s.know(record.Key, names)
	}
	return record, err
}

// Create implements [release.Store].
func (s *Store) Create(ctx context.Context, record *release.Record) error {
	return s.write(ctx, record, http.MethodPost)
}

// Update implements [release.Store].
func (s *Store) Update(ctx context.Context, record *release.Record) error {
	return s.write(ctx, record, http.MethodPut)
}

// write stores the chunks before the head that names them, so that a kill at
// any moment leaves a record that can be read.
func (s *Store) write(ctx context.Context, record *release.Record, method string) (err error) {
	head, chunks, err := release.Pack(record, time.Now())
	if err != nil {
		return err
	}
	s.mu.Lock()
	known := s.chunks[record.Key]
	s.mu.Unlock()
	defer func() {
		if err != nil && len(chunks)+len(known) > 0 {
			s.untidy.Store(true)
		}
	}()
	for _, chunk := range chunks {
		if slices.Contains(known, chunk.Name) {
			continue
		}
		// A chunk is named after its content, so one that exists is the same.
		err := s.client.RetryConflicts(ctx, func() error {
			_, err := s.send(ctx, http.MethodPost, chunk)
			return err
		})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("write the release record: %w", err)
		}
	}
	head.ResourceVersion = ""
	if method == http.MethodPut {
		head.ResourceVersion = record.Token
	}
	token, err := s.writeHead(ctx, method, head)
	if err != nil {
		return fmt.Errorf("write revision %d of %s: %w", record.Revision, record.Name, err)
	}
	record.Token = token

	if names := release.ChunkNames(head); !slices.Equal(names, known) {
		s.know(record.Key, names)
		listed, err := s.chunksOf(ctx, record.Key)
		if err != nil {
			return err
		}
		return s.sweep(ctx, record.Key, lo.Without(lo.Union(known, listed), names...))
	}
	return nil
}

func (s *Store) writeHead(ctx context.Context, method string, head *corev1.Secret) (token string, err error) {
	attempts := 0
	for backoff := (api.Backoff{}); ; {
		var written api.Meta
		err := s.client.Retry(ctx, func() (err error) {
			attempts++
			written, err = s.send(ctx, method, head)
			return err
		})
		switch {
		case err == nil:
			return written.ResourceVersion, nil
		case apierrors.IsNotFound(err) && method == http.MethodPut:
			return "", release.ErrNotFound
		case !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err):
			return "", err
		}
		stored, found, getErr := s.secrets(head.Namespace).Get(ctx, head.Name)
		switch {
		case getErr != nil:
			return "", getErr
		case found && attempts > 1 && maps.EqualFunc(stored.Data, head.Data, bytes.Equal):
			// An earlier attempt landed, and its reply was lost.
			return stored.ResourceVersion, nil
		case found && (method == http.MethodPost || (head.ResourceVersion != "" && head.ResourceVersion != stored.ResourceVersion)):
			return "", release.ErrConflict
		}
		if err := s.client.Pause(ctx, &backoff, err); err != nil {
			return "", err
		}
	}
}

// send makes one attempt.
func (s *Store) send(ctx context.Context, method string, secret *corev1.Secret) (api.Meta, error) {
	body, err := json.Marshal(secret)
	if err != nil {
		return nil, err
	}
	request := api.Request{Method: method, Path: api.SecretKind.Path(secret.Namespace, ""), Body: body, Accept: api.Metadata().Accept()}
	if method == http.MethodPut {
		request.Path = api.SecretKind.Path(secret.Namespace, secret.Name)
	}
	return api.Metadata().Decode(s.client.Once(ctx, request))
}

// Delete implements [release.Store]. The head goes first: chunks without a head
// are litter for [Store.Tidy], but a head without its chunks is a damaged record.
func (s *Store) Delete(ctx context.Context, key release.Key) (err error) {
	defer func() {
		if err != nil {
			s.untidy.Store(true)
		}
	}()
	var listed []string
	var listing errgroup.Group
	listing.Go(func() (err error) {
		listed, err = s.chunksOf(ctx, key)
		return err
	})
	if err := errors.Join(s.remove(ctx, key.Namespace, release.SecretName(key)), listing.Wait()); err != nil {
		return err
	}
	s.mu.Lock()
	known := s.chunks[key]
	delete(s.chunks, key)
	s.mu.Unlock()
	return s.sweep(ctx, key, lo.Union(known, listed))
}

// chunksOf lists a revision's chunks; none without the right to list.
func (s *Store) chunksOf(ctx context.Context, key release.Key) ([]string, error) {
	listed, _, err := s.metadata(key.Namespace).Labelled(release.ChunkSelector(key)).List(ctx)
	if err != nil && !api.Denied(err) {
		return nil, fmt.Errorf("list the record's chunks: %w", err)
	}
	return lo.Map(listed, func(chunk api.Meta, _ int) string { return chunk.Name }), nil
}

// sweep deletes chunks that a revision no longer names.
func (s *Store) sweep(ctx context.Context, key release.Key, stale []string) error {
	for _, name := range stale {
		// A revision that Helm's rollback made names the chunks of the one it copied.
		if !release.OwnsChunk(key, name) {
			continue
		}
		if err := s.remove(ctx, key.Namespace, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) remove(ctx context.Context, namespace, name string) error {
	err := s.client.RetryConflicts(ctx, func() error {
		_, err := s.client.Once(ctx, api.Request{Method: http.MethodDelete, Path: api.SecretKind.Path(namespace, name)})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the release record: %w", err)
	}
	return nil
}

func (s *Store) know(key release.Key, chunks []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chunks[key] = chunks
}
