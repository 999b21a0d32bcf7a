package proxy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

// Fault is one way in which a request goes wrong.
type Fault string

// Faults of any request. The API server sees only those with a slow reply.
const (
	// Throttled is a 429 with Retry-After and the headers of priority and fairness.
	Throttled Fault = "throttled"
	// InternalError is the 500 of a change of etcd's leader.
	InternalError Fault = "internal-error"
	// Unavailable is a 503.
	Unavailable Fault = "unavailable"
	// ExpiredToken is one 401. See also [Proxy.RotateToken].
	ExpiredToken Fault = "expired-token"
	// ResetStream aborts the request without an answer.
	ResetStream Fault = "reset-stream"
	// ResetConnection resets the TCP connection, and so every request on it.
	ResetConnection Fault = "reset-connection"
	// SlowReply holds the API server's answer back for [Rule.Wait].
	SlowReply Fault = "slow-reply"
)

// Faults of writes.
const (
	// Conflict is a 409 from a writer who came first.
	Conflict Fault = "conflict"
	// LostReply lets the write happen, and aborts the request instead of answering.
	LostReply Fault = "lost-reply"
)

// Faults of watches. They strike when the watch has been open for [Rule.Wait].
const (
	// WatchClosed ends the stream in good order, as a server's time-out does.
	WatchClosed Fault = "watch-closed"
	// WatchCut aborts the stream.
	WatchCut Fault = "watch-cut"
	// WatchStalled leaves the stream open and silent for ever.
	WatchStalled Fault = "watch-stalled"
	// WatchGone ends the stream with an event that says 410.
	WatchGone Fault = "watch-gone"
)

// Faults of discovery and lists.
const (
	// PartialDiscovery makes [Rule.StaleGroup] look like an aggregated API that is down.
	PartialDiscovery Fault = "partial-discovery"
	// NoStreamingList refuses a watch with sendInitialEvents by 422, as an old server does.
	NoStreamingList Fault = "no-streaming-list"
	// OldEtcd accepts such a watch and sends only an error, as a server on an old etcd does.
	OldEtcd Fault = "old-etcd"
	// ExpiredPage answers 410 to a list's second or later page.
	ExpiredPage Fault = "expired-page"
)

// Faults returns every fault.
func Faults() []Fault {
	return []Fault{
		Throttled, InternalError, Unavailable, ExpiredToken, ResetStream, ResetConnection, SlowReply, Conflict, LostReply,
		WatchClosed, WatchCut, WatchStalled, WatchGone, PartialDiscovery, NoStreamingList, OldEtcd, ExpiredPage,
	}
}

func (f Fault) ofWatch() bool {
	return f == WatchClosed || f == WatchCut || f == WatchStalled || f == WatchGone
}

// Rule scripts what happens to the requests that match it and that its fault fits.
type Rule struct {
	Match Match
	// Fault may be empty in a rule that is there for Before or After.
	Fault Fault
	// Skip lets this many requests pass first. Times is how many are struck; 0 means all.
	Skip, Times int
	// Wait is the delay of a [SlowReply] or of a watch's fault, and the Retry-After
	// of [Throttled] in whole seconds, at least one.
	Wait time.Duration
	// StaleGroup is the group that [PartialDiscovery] hides; empty means "apps".
	StaleGroup string
	// Before runs ahead of the request, and After between the API server's answer
	// and the client's getting it. The request waits for them: they are the place
	// to kill or pause a run at an exact moment.
	Before, After func(Request)
}

func (rule Rule) fits(r Request) bool {
	switch rule.Fault {
	case Conflict, LostReply:
		return r.Writes()
	case PartialDiscovery:
		return r.Verb == Discover && (r.Path == "/apis" || r.Group == rule.staleGroup())
	case NoStreamingList, OldEtcd:
		return r.Verb == "watch" && r.Query.Get("sendInitialEvents") == "true"
	case ExpiredPage:
		return r.Verb == "list" && r.Query.Get("continue") != ""
	}
	return !rule.Fault.ofWatch() || r.Verb == "watch"
}

func (rule Rule) staleGroup() string { return cmp.Or(rule.StaleGroup, "apps") }

// Injection is a rule in force.
type Injection struct {
	rule          Rule
	matched, hits atomic.Int64
}

// Hits says how many requests the rule has struck. Assert it: a test whose fault
// never happened proves nothing.
func (i *Injection) Hits() int { return int(i.hits.Load()) }

func (i *Injection) strikes(r Request) bool {
	if !i.rule.fits(r) || !i.rule.Match.matches(r) {
		return false
	}
	nth := int(i.matched.Add(1)) - i.rule.Skip
	if nth < 1 || i.rule.Times > 0 && nth > i.rule.Times {
		return false
	}
	i.hits.Add(1)
	return true
}

// Inject adds a rule. The first rule that strikes a request wins, and rules beat chances.
func (p *Proxy) Inject(rule Rule) *Injection {
	p.mu.Lock()
	defer p.mu.Unlock()
	injection := &Injection{rule: rule}
	p.rules = append(p.rules, injection)
	return injection
}

// Chances gives each fault's probability, from 0 to 1, for a request that it fits.
type Chances map[Fault]float64

// Everything gives every fault the same chance.
func Everything(chance float64) Chances {
	chances := Chances{}
	for _, fault := range Faults() {
		chances[fault] = chance
	}
	return chances
}

// SetChances replaces [Options.Chances].
func (p *Proxy) SetChances(chances Chances) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.opts.Chances = chances
}

// Calm removes all rules and chances. Watches that have stalled stay so.
func (p *Proxy) Calm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules, p.opts.Chances = nil, nil
}

// BreakWatches strikes the watches that are open now, and says how many there were.
func (p *Proxy) BreakWatches(fault Fault) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	struck := len(p.watches)
	for watch := range p.watches {
		watch <- fault
	}
	clear(p.watches)
	return struck
}

// choose decides a request's fate; the zero Rule leaves it alone.
func (p *Proxy) choose(r Request) Rule {
	// The namespace and the run are left out: they differ when a seed is replayed.
	what := fmt.Sprint(r.Verb, "|", r.Group, "|", r.Resource, "|", r.Subresource, "|", r.Name)
	p.mu.Lock()
	rules, opts, nth := slices.Clone(p.rules), p.opts, p.asked[what]
	if len(opts.Chances) > 0 {
		p.asked[what]++
	}
	p.mu.Unlock()

	for _, injection := range rules {
		if injection.strikes(r) {
			return injection.rule
		}
	}
	if len(opts.Chances) == 0 {
		return Rule{}
	}
	dice := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, opts.Seed, nth, what))))
	groups := []string{"apps", "batch", "autoscaling", "policy", "networking.k8s.io"}
	rule := Rule{
		Wait:       time.Duration(dice.Int64N(int64(cmp.Or(opts.MaxWait, time.Second)))),
		StaleGroup: groups[dice.IntN(len(groups))],
	}
	roll := dice.Float64()
	for _, rule.Fault = range Faults() {
		if rule.fits(r) {
			if roll -= opts.Chances[rule.Fault]; roll < 0 {
				return rule
			}
		}
	}
	return Rule{}
}
