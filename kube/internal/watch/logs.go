package watch

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

const (
	logStreams = 16
	logFetches = 8
	// longestLine is the length at which a line is cut. It is scrubbed first, in
	// a buffer of lineBuffer, so that the cut cannot halve a Secret's value.
	longestLine = 2 << 10
	lineBuffer  = 64 << 10
	tailLines   = 20
	// drainTime is how long the last lines of a finished Job are waited for.
	drainTime = 2 * time.Second
	// readyLogsAfter spares a request for each pod that is ready at once: such a
	// pod's log is shown only if its workload keeps the deploy waiting.
	readyLogsAfter = 5 * time.Second
	// listenAfter is when logs that nobody is shown begin to be read as signs of
	// activity. It is well within the default no-activity time-out.
	listenAfter = time.Minute
	// removedLog begins the kubelet's answer, with status 200, for a container that the runtime has removed.
	removedLog = "unable to retrieve container logs for "
)

// instance is one start of one container.
type instance struct {
	pod       types.UID
	container string
	restarts  int32
}

// logFeed streams the logs of one wait's new pods.
type logFeed struct {
	w      *wait
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup
	// chosen holds, for each pod whose lines are shown, when it was first seen.
	chosen   map[types.UID]time.Time
	followed map[instance]bool
	next     time.Time

	mu    sync.Mutex
	last  time.Time
	tails map[instance][]string
}

func newLogFeed(ctx context.Context, w *wait) *logFeed {
	ctx, cancel := context.WithCancel(ctx)
	return &logFeed{
		w: w, ctx: ctx, cancel: cancel,
		chosen: map[types.UID]time.Time{}, followed: map[instance]bool{}, tails: map[instance][]string{},
	}
}

// follow starts a stream for each container that has started since the last call.
func (f *logFeed) follow(final bool) {
	policy := f.w.Policy.Tracking.Logs
	f.next = time.Time{}
	pods, listening := f.w.pods, f.listening()
	// A pod that has ended leaves its place to its successor.
	taken := lo.CountBy(pods, func(p *corev1.Pod) bool { return lo.HasKey(f.chosen, p.UID) && p.Status.Phase != corev1.PodFailed })
	for i, pod := range pods {
		if !lo.HasKey(f.chosen, pod.UID) && taken < lo.FromPtrOr(policy.Replicas, 1) {
			f.chosen[pod.UID] = time.Now()
			taken++
		}
		since, chosen := f.chosen[pod.UID]
		// A Job's failed pod may be deleted with it, or by it, before the evidence is taken.
		perishable := i == 0 && f.w.finishes()
		if !chosen && !perishable {
			continue
		}
		if !final && servesAlready(pod) && !f.reached(since.Add(readyLogsAfter)) {
			continue
		}
		for _, status := range containerStatuses(pod) {
			key := instance{pod.UID, status.Name, status.RestartCount}
			ended, earlier := status.State.Terminated, status.LastTerminationState.Terminated
			// Without an id no runtime has run the container, and there is no log.
			hasRun := status.State.Waiting == nil && status.ContainerID != "" || earlier != nil
			failed := earlier != nil || (ended != nil && ended.ExitCode != 0)
			shown := chosen && !f.w.SkipLogs && shows(policy, status.Name)
			if hasRun && !f.followed[key] && (shown || (chosen && listening) || (perishable && failed)) {
				f.followed[key] = true
				slots := lo.Ternary(status.State.Running != nil, f.w.streams, f.w.fetches)
				f.group.Go(func() { f.stream(pod, key, slots, shown) })
			}
		}
	}
}

// listening reports whether the no-activity time-out needs to know of log lines.
func (f *logFeed) listening() bool {
	return f.w.Policy.Tracking.NoActivityTimeout > 0 || (!f.w.finishes() && f.reached(f.w.started.Add(listenAfter)))
}

// reached reports whether a moment has come, and otherwise makes it due.
func (f *logFeed) reached(at time.Time) bool {
	if !time.Now().Before(at) {
		return true
	}
	if f.next.IsZero() || at.Before(f.next) {
		f.next = at
	}
	return false
}

// due is how long until follow has work though nothing changes; 0 means never.
func (f *logFeed) due() time.Duration {
	if f.next.IsZero() {
		return 0
	}
	return max(time.Until(f.next), time.Millisecond)
}

func (f *logFeed) stream(pod *corev1.Pod, key instance, slots chan struct{}, shown bool) {
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-f.ctx.Done():
		return
	}
	// Seconds rather than a time, since the node's clock may differ from ours.
	seconds := int(math.Ceil(time.Since(f.w.Since).Seconds())) + 1
	query := url.Values{"container": {key.container}, "follow": {"true"}, "sinceSeconds": {strconv.Itoa(seconds)}}
	if !shown {
		query.Set("tailLines", strconv.Itoa(tailLines))
	}
	stored, _ := f.w.shownLines.Load(key)
	before, _ := stored.(int)
	count := 0
	defer func() { f.w.shownLines.Store(key, lo.Ternary(shown, max(before, count), before)) }()
	policy := f.w.Policy.Tracking.Logs
	match, exclude := pattern(policy.Match, key.container), pattern(policy.Exclude, key.container)
	// A log that cannot be read is no reason to disturb the deploy.
	_ = f.w.readLog(f.ctx, pod, query, func(line string) {
		f.mu.Lock()
		f.last = time.Now()
		f.tails[key] = lo.Subset(append(f.tails[key], line), -tailLines, tailLines)
		f.mu.Unlock()
		if count++; shown && count > before && (match == nil || match.MatchString(line)) && (exclude == nil || !exclude.MatchString(line)) {
			f.w.Listener.Log(f.w.Op, pod.Name, key.container, line)
		}
	})
}

// drain lets the streams of finished containers reach their end.
func (f *logFeed) drain() {
	f.follow(true)
	timer := time.AfterFunc(drainTime, f.cancel)
	defer timer.Stop()
	f.group.Wait()
}

func (f *logFeed) close() {
	f.cancel()
	f.group.Wait()
}

func (f *logFeed) lastLine() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.last
}

func (f *logFeed) tail(key instance) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.tails[key])
}

// readLog calls each for every line, cleaned and cut to length.
func (wr *Waiter) readLog(ctx context.Context, pod *corev1.Pod, query url.Values, each func(string)) error {
	body, err := wr.Client.Stream(ctx, api.Request{Path: api.PodKind.Path(pod.Namespace, pod.Name) + "/log", Query: query, Accept: "*/*"})
	if err != nil {
		return err
	}
	defer body.Close() //nolint:errcheck // only read from
	reader := bufio.NewReaderSize(body, lineBuffer)
	for skipping := false; ; {
		raw, more, err := reader.ReadLine()
		if err != nil {
			return lo.Ternary(err == io.EOF, nil, err)
		}
		if !skipping && !bytes.HasPrefix(raw, []byte(removedLog)) {
			line := wr.Clean(string(raw))
			if len(line) > longestLine {
				line = strings.ToValidUTF8(line[:longestLine], "") + "…"
			}
			each(line)
		}
		skipping = more
	}
}

func shows(policy resource.Logs, container string) bool {
	return !policy.Skip && !slices.Contains(policy.SkipContainers, container) &&
		(len(policy.OnlyContainers) == 0 || slices.Contains(policy.OnlyContainers, container))
}

func pattern(byContainer map[string]string, container string) *regexp.Regexp {
	text := cmp.Or(byContainer[container], byContainer[""])
	if text == "" {
		return nil
	}
	// The loader has refused any pattern that does not compile.
	compiled, _ := regexp.Compile(text)
	return compiled
}

// servesAlready reports whether a long-running pod is ready.
func servesAlready(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyAlways &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}
