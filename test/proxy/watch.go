package proxy

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// relayWatch passes on whole events, so that a fault can fall between two.
func (x *exchange) relayWatch(ctx context.Context, response *http.Response) {
	isProtobuf := strings.Contains(response.Header.Get("Content-Type"), "protobuf")
	// A client that has the headers may count on BreakWatches finding its watch.
	broken := make(chan Fault, 1)
	x.note(func(*Request) { x.proxy.watches[broken] = true })
	defer x.note(func(*Request) { delete(x.proxy.watches, broken) })
	_, _ = x.Write(nil)

	var due <-chan time.Time
	if x.rule.Fault == OldEtcd || x.rule.Fault.ofWatch() && x.rule.Wait == 0 {
		x.breakWatch(ctx, x.rule.Fault, isProtobuf)
		return
	} else if x.rule.Fault.ofWatch() {
		due = time.After(x.rule.Wait)
	}

	events, ended := make(chan []byte), make(chan error, 1)
	go func() {
		for reader := bufio.NewReader(response.Body); ; {
			event, err := readEvent(reader, isProtobuf)
			if err != nil {
				ended <- err
				return
			}
			select {
			case events <- event:
			case <-ctx.Done():
				ended <- ctx.Err()
				return
			}
		}
	}()
	for {
		select {
		case event := <-events:
			// A fault that is due comes first: the test may have caused this event after it.
			if len(broken) > 0 {
				continue
			}
			if _, err := x.Write(event); err != nil {
				return
			}
		case err := <-ended:
			if !errors.Is(err, io.EOF) {
				abort()
			}
			return
		case <-due:
			x.breakWatch(ctx, x.rule.Fault, isProtobuf)
			return
		case fault := <-broken:
			x.breakWatch(ctx, fault, isProtobuf)
			return
		}
	}
}

func (x *exchange) breakWatch(ctx context.Context, fault Fault, isProtobuf bool) {
	x.note(func(r *Request) { r.Fault = fault })
	switch fault {
	case WatchClosed:
	case WatchStalled:
		<-ctx.Done()
	case WatchGone:
		x.writeError(apierrors.NewResourceExpired("too old resource version"), isProtobuf)
	case OldEtcd:
		x.writeError(apierrors.NewInternalError(errors.New(
			"a watch stream was requested by the client but the required storage feature RequestWatchProgress is disabled")), isProtobuf)
	default:
		abort()
	}
}

// readEvent returns an event with its framing: a line of JSON, or a length and a message.
func readEvent(reader *bufio.Reader, isProtobuf bool) ([]byte, error) {
	if !isProtobuf {
		return reader.ReadBytes('\n')
	}
	length, err := reader.Peek(4)
	if err != nil {
		return nil, err
	}
	event := make([]byte, 4+binary.BigEndian.Uint32(length))
	_, err = io.ReadFull(reader, event)
	return event, err
}

func (x *exchange) writeError(cause *apierrors.StatusError, isProtobuf bool) {
	event := metav1.WatchEvent{Type: "ERROR", Object: runtime.RawExtension{Object: statusOf(cause)}}
	if !isProtobuf {
		_ = json.NewEncoder(x).Encode(event) // the client may have gone
		return
	}
	var status bytes.Buffer
	if protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(event.Object.Object, &status) != nil {
		abort()
	}
	event.Object.Raw = status.Bytes()
	message, err := event.Marshal()
	if err != nil {
		abort()
	}
	_, _ = x.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
}
