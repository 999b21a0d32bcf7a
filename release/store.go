package release

import (
	"context"
	"errors"
)

// Errors of a [Store], to be tested with [errors.Is].
var (
	// ErrNotFound means that the release or revision does not exist.
	ErrNotFound = errors.New("release not found")
	// ErrConflict means that the revision exists already, or changed since it was read.
	ErrConflict = errors.New("the release record was changed by someone else")
	// ErrDamaged means that a record cannot be decoded.
	ErrDamaged = errors.New("damaged release record")
	// ErrNewerFormat means that a later planrun wrote the record.
	ErrNewerFormat = errors.New("release record of a newer format")
)

// Store keeps the revisions of releases. It must be safe for concurrent use.
type Store interface {
	// List returns a release's revisions, oldest first. An empty name or
	// namespace means all of them, sorted by namespace, name and revision.
	List(ctx context.Context, namespace, name string) ([]Summary, error)
	// Get returns one revision.
	Get(ctx context.Context, key Key) (*Record, error)
	// Create adds a revision that must not exist, and sets the record's Token.
	Create(ctx context.Context, record *Record) error
	// Update replaces the revision if its Token is still the record's, and sets
	// the new one. With an empty Token it replaces whatever is stored.
	Update(ctx context.Context, record *Record) error
	// Delete removes a revision; one that does not exist is no error.
	Delete(ctx context.Context, key Key) error
}
