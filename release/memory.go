package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
)

// NewMemoryStore returns a [Store] that lasts as long as the process.
func NewMemoryStore() Store { return &memoryStore{records: map[Key]*Record{}} }

type memoryStore struct {
	mu      sync.Mutex
	records map[Key]*Record
	writes  int
}

func (s *memoryStore) List(ctx context.Context, namespace, name string) ([]Summary, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Summary
	for key, r := range s.records {
		if (namespace == "" || key.Namespace == namespace) && (name == "" || key.Name == name) {
			all = append(all, r.Summary)
		}
	}
	slices.SortFunc(all, func(a, b Summary) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Revision, b.Revision))
	})
	return all, nil
}

func (s *memoryStore) Get(ctx context.Context, key Key) (*Record, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r, ok := s.records[key]
	if !ok {
		return nil, revisionError(key, ErrNotFound)
	}
	return r.Clone(), nil
}

func (s *memoryStore) Create(ctx context.Context, record *Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.records[record.Key]; ok {
		return revisionError(record.Key, ErrConflict)
	}
	s.put(record)
	return nil
}

func (s *memoryStore) Update(ctx context.Context, record *Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, ok := s.records[record.Key]
	if !ok {
		return revisionError(record.Key, ErrNotFound)
	}
	if record.Token != "" && record.Token != stored.Token {
		return revisionError(record.Key, ErrConflict)
	}
	s.put(record)
	return nil
}

func (s *memoryStore) Delete(ctx context.Context, key Key) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.records, key)
	return nil
}

func (s *memoryStore) put(record *Record) {
	s.writes++
	record.Token = strconv.Itoa(s.writes)
	s.records[record.Key] = record.Clone()
}

func revisionError(key Key, err error) error {
	return fmt.Errorf("revision %d of %s/%s: %w", key.Revision, key.Namespace, key.Name, err)
}
