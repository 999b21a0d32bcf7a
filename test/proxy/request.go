package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Values of [Request.Verb] and [Match.Verb] beside those of RBAC.
const (
	// Discover is the verb of a request for /api, /apis or one of their groups.
	Discover = "discover"
	// Write matches create, update, patch, delete and deletecollection, dry runs excepted.
	Write = "write"
)

// Request is one entry of the proxy's log.
type Request struct {
	// Verb is get, list, watch, create, update, patch (an apply too), delete,
	// deletecollection or [Discover].
	Verb                                          string
	Group, Resource, Subresource, Namespace, Name string
	DryRun                                        bool
	// Run is the id that ends the User-Agent, after "run/".
	Run   string
	Path  string
	Query url.Values
	// Arrived is when the proxy got the request.
	Arrived time.Time

	Fault Fault
	// Status is what the client was answered, and Upstream what the API server
	// answered. Either is 0 if there was no answer, or none yet.
	Status, Upstream int
	// Bytes counts the response's body so far, as sent: compressed, if it was.
	Bytes int
	// Deleted is the object that a delete removed or marked, if the server answered in JSON.
	Deleted types.UID
	// Open is true until the response has ended.
	Open bool
}

// Writes reports whether the request would change something.
func (r Request) Writes() bool {
	return !r.DryRun && r.mutating() && !strings.HasSuffix(r.Resource, "reviews")
}

func (r Request) mutating() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

func (r Request) String() string {
	text := r.Verb + " " + r.Path
	if r.Verb == "create" && r.Subresource == "" {
		text += " " + r.Name
	}
	if len(r.Query) > 0 {
		text += " ?" + r.Query.Encode()
	}
	return strings.TrimSpace(fmt.Sprintf("%s: %d, %d bytes %s", text, r.Status, r.Bytes, r.Fault))
}

// Match selects requests. An empty field matches anything.
type Match struct {
	Verb, Group, Resource, Subresource, Namespace, Name, Run string
	// If is a further condition.
	If func(Request) bool
}

func (m Match) matches(r Request) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return (is(m.Verb, r.Verb) || m.Verb == Write && r.Writes()) &&
		is(m.Group, r.Group) && is(m.Resource, r.Resource) && is(m.Subresource, r.Subresource) &&
		is(m.Namespace, r.Namespace) && is(m.Name, r.Name) && is(m.Run, r.Run) && (m.If == nil || m.If(r))
}

// Log is a list of requests in order of arrival. It prints one a line.
type Log []Request

// Where returns the requests that match.
func (l Log) Where(m Match) Log {
	return slices.DeleteFunc(slices.Clone(l), func(r Request) bool { return !m.matches(r) })
}

// Faulted returns the requests that a fault struck.
func (l Log) Faulted() Log { return l.Where(Match{If: func(r Request) bool { return r.Fault != "" }}) }

// Bytes sums the sizes of the responses.
func (l Log) Bytes() int {
	sum := 0
	for _, r := range l {
		sum += r.Bytes
	}
	return sum
}

func (l Log) String() string {
	var text strings.Builder
	for _, r := range l {
		text.WriteString(r.String() + "\n")
	}
	return text.String()
}

// Requests returns the log since the last [Proxy.ResetRequests].
func (p *Proxy) Requests() Log {
	p.mu.Lock()
	defer p.mu.Unlock()
	return snapshot(p.requests[p.from:])
}

// Journal returns the whole log, whatever was reset.
func (p *Proxy) Journal() Log {
	p.mu.Lock()
	defer p.mu.Unlock()
	return snapshot(p.requests)
}

func snapshot(requests []*Request) Log {
	log := make(Log, len(requests))
	for i, r := range requests {
		log[i] = *r
	}
	return log
}

// ResetRequests starts [Proxy.Requests] afresh.
func (p *Proxy) ResetRequests() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.from = len(p.requests)
}

// OpenWatches counts the watches that are open now. A client's hanging up takes
// a moment to arrive, so await zero with [testbed.Eventually].
func (p *Proxy) OpenWatches() int {
	return len(p.Journal().Where(Match{Verb: "watch", If: func(r Request) bool { return r.Open }}))
}

// describe reads a request as the API server would.
func describe(in *http.Request) (*Request, error) {
	query := in.URL.Query()
	r := &Request{Verb: strings.ToLower(in.Method), Path: in.URL.Path, Query: query, DryRun: query.Has("dryRun"), Open: true}
	_, r.Run, _ = strings.Cut(" "+in.UserAgent(), " run/")

	parts := strings.Split(strings.Trim(r.Path, "/"), "/")
	switch parts[0] {
	case "api":
		parts = parts[min(2, len(parts)):]
	case "apis":
		r.Group, parts = append(parts, "")[1], parts[min(3, len(parts)):]
	default:
		return r, nil
	}
	if len(parts) == 0 {
		r.Verb = Discover
		return r, nil
	}
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	r.Resource, r.Name, r.Subresource = parts[0], parts[1], parts[2]

	switch {
	case in.Method == http.MethodGet && (query.Get("watch") == "true" || query.Get("watch") == "1"):
		r.Verb = "watch"
	case in.Method == http.MethodGet && r.Name == "":
		r.Verb = "list"
	case in.Method == http.MethodPut:
		r.Verb = "update"
	case in.Method == http.MethodPost:
		r.Verb = "create"
	case in.Method == http.MethodDelete && r.Name == "":
		r.Verb = "deletecollection"
	}
	if name, ok := strings.CutPrefix(query.Get("fieldSelector"), "metadata.name="); ok && r.Name == "" {
		r.Name, _, _ = strings.Cut(name, ",")
	}
	if in.Method != http.MethodPost && in.Method != http.MethodDelete {
		return r, nil
	}
	body, err := io.ReadAll(in.Body)
	in.Body = io.NopCloser(bytes.NewReader(body))
	r.readBody(body)
	return r, err
}

// readBody finds what is not in the URL: a new object's name, and a delete's dry run.
func (r *Request) readBody(body []byte) {
	var object metav1.PartialObjectMetadata
	var options metav1.DeleteOptions
	var target interface{ Unmarshal([]byte) error } = &options
	if r.Verb == "create" {
		target = &object
	}
	// A body that does not decode is the API server's to refuse.
	var envelope runtime.Unknown
	if wrapped, ok := bytes.CutPrefix(body, []byte("k8s\x00")); !ok {
		_ = json.Unmarshal(body, target)
	} else if envelope.Unmarshal(wrapped) == nil {
		_ = target.Unmarshal(envelope.Raw)
	}
	r.Name, r.DryRun = cmp.Or(r.Name, object.Name), r.DryRun || len(options.DryRun) > 0
}
