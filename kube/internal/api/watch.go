package api

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// watchSpan is how long the server is asked to keep a watch open. It is short
	// because its end is the only proof that a silent watch was alive; the server
	// sends a bookmark just before it, so the next one resumes without a list.
	watchSpan = 8 * time.Second
	// watchSlack is how long after that the watch counts as stalled.
	watchSlack   = 2 * time.Second
	largestFrame = 64 << 20
)

// ErrStalled is a watch that the server did not end when it should have.
var ErrStalled = errors.New("the watch stalled")

// Watch delivers the changes after version until the watch ends, and returns
// the version to resume from. A watch that is closed or cut is no error.
func (c Collection[T]) Watch(ctx context.Context, version string, deliver func(object T, deleted bool)) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, watchSpan+watchSlack, ErrStalled)
	defer cancel()
	query := c.query()
	query.Set("watch", "true")
	query.Set("resourceVersion", version)
	query.Set("allowWatchBookmarks", "true")
	query.Set("timeoutSeconds", strconv.Itoa(int(watchSpan.Seconds())))
	body, err := c.Client.Stream(ctx, Request{Path: c.Kind.Path(c.Namespace, ""), Query: query, Accept: c.Form.accept})
	if err != nil {
		return version, err
	}
	defer body.Close() //nolint:errcheck // only read from

	next := eventReader(bufio.NewReader(body))
	for {
		event, err := next()
		if err != nil {
			return version, context.Cause(ctx)
		}
		if watch.EventType(event.Type) == watch.Error {
			status, err := decodeTyped[metav1.Status](event.Object.Raw)
			if err != nil {
				return version, err
			}
			return version, &apierrors.StatusError{ErrStatus: *status}
		}
		object, err := c.Form.one(event.Object.Raw)
		if err != nil {
			return version, err
		}
		version = object.GetResourceVersion()
		if watch.EventType(event.Type) != watch.Bookmark {
			deliver(object, watch.EventType(event.Type) == watch.Deleted)
		}
	}
}

// eventReader reads a stream of JSON values, or of length-prefixed protobuf messages.
func eventReader(stream *bufio.Reader) func() (metav1.WatchEvent, error) {
	if first, err := stream.Peek(1); err != nil || first[0] == '{' {
		decoder := json.NewDecoder(stream)
		return func() (event metav1.WatchEvent, err error) {
			err = decoder.Decode(&event)
			return event, err
		}
	}
	return func() (event metav1.WatchEvent, err error) {
		var size uint32
		if err := binary.Read(stream, binary.BigEndian, &size); err != nil {
			return event, err
		}
		if size > largestFrame {
			return event, io.ErrShortBuffer
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(stream, frame); err != nil {
			return event, err
		}
		err = event.Unmarshal(frame)
		return event, err
	}
}
