package proxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// exchange is one request on its way through the proxy.
type exchange struct {
	proxy *Proxy
	out   http.ResponseWriter
	in    *http.Request
	entry *Request
	rule  Rule
}

func (p *Proxy) serve(out http.ResponseWriter, in *http.Request) {
	entry, err := describe(in)
	if err != nil {
		abort()
	}
	x := &exchange{proxy: p, out: out, in: in, entry: entry}
	var good, ours bool
	asked := x.note(func(r *Request) {
		r.Arrived, p.requests = time.Now(), append(p.requests, r)
		good, ours = p.issued[strings.TrimPrefix(in.Header.Get("Authorization"), "Bearer ")]
	})
	defer x.note(func(r *Request) { r.Open = false })
	if ours && !good {
		x.rule = Rule{Fault: ExpiredToken}
	} else {
		x.rule = p.choose(asked)
	}
	if ours {
		in.Header.Set("Authorization", "Bearer "+p.token)
	}
	if !x.rule.Fault.ofWatch() {
		x.note(func(r *Request) { r.Fault = x.rule.Fault })
	}
	if x.rule.Before != nil {
		x.rule.Before(asked)
	}

	switch refusal := x.refusal(asked); {
	case refusal != nil:
		x.refuse(refusal)
	case x.rule.Fault == ResetConnection:
		conn := in.Context().Value(connKey{}).(*tls.Conn).NetConn().(*net.TCPConn)
		_ = errors.Join(conn.SetLinger(0), conn.Close()) // it may be closed already
		abort()
	case x.rule.Fault == ResetStream:
		abort()
	default:
		x.forward()
	}
}

// abort is how a handler resets its stream.
func abort() { panic(http.ErrAbortHandler) }

// note edits the log's entry, and returns a copy of it.
func (x *exchange) note(edit func(*Request)) Request {
	x.proxy.mu.Lock()
	defer x.proxy.mu.Unlock()
	edit(x.entry)
	return *x.entry
}

func (x *exchange) begin(status int) {
	x.note(func(r *Request) { r.Status = status })
	x.out.WriteHeader(status)
}

// Write sends a part of the response's body at once.
func (x *exchange) Write(data []byte) (int, error) {
	x.note(func(r *Request) { r.Bytes += len(data) })
	n, err := x.out.Write(data)
	return n, errors.Join(err, http.NewResponseController(x.out).Flush())
}

func (x *exchange) refusal(r Request) *apierrors.StatusError {
	switch x.rule.Fault {
	case Throttled:
		return apierrors.NewTooManyRequests("Too many requests, please try again later.", max(1, int(x.rule.Wait.Seconds())))
	case InternalError:
		return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: 500, Message: "etcdserver: leader changed"}}
	case Unavailable:
		return apierrors.NewServiceUnavailable("the server is currently unable to handle the request")
	case PartialDiscovery:
		if r.Group != "" {
			return apierrors.NewServiceUnavailable("the server is currently unable to handle the request")
		}
	case ExpiredToken:
		return apierrors.NewUnauthorized("Unauthorized")
	case Conflict:
		return apierrors.NewConflict(schema.GroupResource{Group: r.Group, Resource: r.Resource}, r.Name,
			errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	case NoStreamingList:
		return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "ListOptions"}, "", field.ErrorList{
			field.Forbidden(field.NewPath("sendInitialEvents"), "sendInitialEvents is forbidden for watch unless the WatchList feature gate is enabled"),
		})
	case ExpiredPage:
		return apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result.")
	}
	return nil
}

func statusOf(err *apierrors.StatusError) *metav1.Status {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return &status
}

func (x *exchange) refuse(err *apierrors.StatusError) {
	header := x.out.Header()
	header.Set("Content-Type", "application/json")
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		header.Set("Retry-After", strconv.Itoa(seconds))
		header.Set("X-Kubernetes-PF-FlowSchema-UID", "injected")
		header.Set("X-Kubernetes-PF-PriorityLevel-UID", "injected")
	}
	x.begin(int(err.Status().Code))
	_ = json.NewEncoder(x).Encode(statusOf(err)) // the client may have gone
}

func (x *exchange) forward() {
	ctx, cancel := context.WithCancel(x.in.Context())
	defer cancel()
	up := x.in.Clone(ctx)
	if x.entry.Writes() && ctx.Err() == nil {
		// The server may carry a write out after its client has gone. Only its
		// answer tells when that is over, so the request stays open until then.
		seenThrough, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer stop()
		up = up.WithContext(seenThrough)
	}
	up.RequestURI, up.Host, up.URL.Scheme, up.URL.Host = "", "", x.proxy.upstream.Scheme, x.proxy.upstream.Host
	if up.ContentLength == 0 {
		up.Body = nil
	}
	if x.rule.Fault == OldEtcd {
		up.URL.RawQuery = "watch=true" // a server without streaming lists would refuse it itself
	}
	watching, deleting := x.entry.Verb == "watch", x.entry.Verb == "delete" && x.entry.Writes()
	if watching || deleting || x.rule.Fault == PartialDiscovery {
		// The proxy must be able to read these.
		up.Header.Del("Accept-Encoding")
		up.Header.Del("If-None-Match")
	}
	response, err := x.proxy.transport.RoundTrip(up)
	if err != nil {
		abort() // a client of a server that is down gets no 502
	}
	defer func() { _ = response.Body.Close() }()
	var body io.Reader = response.Body
	var deleted types.UID
	if deleting && response.StatusCode/100 == 2 {
		body, deleted = readDeleted(body)
	}
	answered := x.note(func(r *Request) { r.Upstream, r.Deleted = response.StatusCode, deleted })
	if x.rule.After != nil {
		x.rule.After(answered)
	}

	switch x.rule.Fault {
	case LostReply:
		abort()
	case SlowReply:
		select {
		case <-time.After(x.rule.Wait):
		case <-ctx.Done():
			abort()
		}
	case PartialDiscovery:
		body = withStaleGroup(response, x.rule.staleGroup())
	}
	for name, values := range response.Header {
		x.out.Header()[name] = values
	}
	x.begin(response.StatusCode)
	if watching && response.StatusCode == http.StatusOK {
		x.relayWatch(ctx, response)
		return
	}
	if x.entry.Subresource == "log" {
		_, _ = x.Write(nil) // the headers must not wait for the first line
	}
	if _, err := io.Copy(x, body); err != nil {
		abort()
	}
}

// readDeleted finds the UID in the answer to a delete, which is a Status or the object.
func readDeleted(body io.Reader) (io.Reader, types.UID) {
	data, err := io.ReadAll(body)
	if err != nil {
		abort()
	}
	var answer struct{ Metadata, Details struct{ UID types.UID } }
	_ = json.Unmarshal(data, &answer) // protobuf is not read
	return bytes.NewReader(data), cmp.Or(answer.Metadata.UID, answer.Details.UID)
}

// withStaleGroup edits aggregated discovery. The older form names no resources
// here: its clients go on to ask for the group, and are refused then.
func withStaleGroup(response *http.Response, group string) io.Reader {
	data, err := io.ReadAll(response.Body)
	if err != nil {
		abort()
	}
	var list discoveryv2.APIGroupDiscoveryList
	if json.Unmarshal(data, &list) != nil || list.Kind != "APIGroupDiscoveryList" {
		return bytes.NewReader(data)
	}
	for _, item := range list.Items {
		for i := range item.Versions {
			if item.Name == group {
				item.Versions[i].Resources, item.Versions[i].Freshness = nil, discoveryv2.DiscoveryFreshnessStale
			}
		}
	}
	if data, err = json.Marshal(list); err != nil {
		abort()
	}
	response.Header.Del("Content-Length")
	response.Header.Del("ETag")
	return bytes.NewReader(data)
}
