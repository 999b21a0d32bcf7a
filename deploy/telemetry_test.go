package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/proxy"
)

// quietCommand makes the test binary call deployQuietly, so that all of its output can be read.
const quietCommand = "deploy-quietly"

// deployQuietly gives client-go reasons to log: a warning from the server, and a failure.
func deployQuietly(namespace string) int {
	manifests := strings.Join([]string{
		strings.Replace(deployment("old", 0, "image: app"), "containers:", "nodeSelector: {beta.kubernetes.io/os: linux}, containers:", 1),
		job("migrate", "app", "fail", "planrun.dev/after: Deployment/old"),
	}, "\n---\n")
	set, readErr := resource.Read("app.yaml", strings.NewReader(manifests))
	config, configErr := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	deployer, newErr := deploy.New(config, deploy.Config{})
	if err := errors.Join(readErr, configErr, newErr); err != nil {
		fmt.Println(err)
		return 1
	}
	result, err := deployer.Apply(context.Background(), deploy.Release{Name: "app", Namespace: namespace}, set.Resources, deploy.Options{OnEvent: func(deploy.Event) {}})
	if !errors.Is(err, deploy.ErrFailed) || !strings.Contains(fmt.Sprint(result.Warnings), "deprecated") {
		fmt.Println("want a failure and the server's warning, got", err, result)
		return 1
	}
	return 0
}

func TestTheLibraryPrintsNothing(t *testing.T) {
	s := newSite(t)
	injections := map[proxy.Fault]*proxy.Injection{}
	for _, fault := range []proxy.Fault{proxy.WatchCut, proxy.WatchGone, proxy.Throttled, proxy.LostReply, proxy.ResetConnection} {
		injections[fault] = s.proxy.Inject(proxy.Rule{Match: proxy.Match{Resource: "jobs"}, Fault: fault, Times: 1})
	}
	self, err := os.Executable()
	s.Must(err)
	if out := s.proxy.Run(t, "", self, quietCommand, s.Release.Namespace); out.Code != 0 || out.Stdout+out.Stderr != "" {
		t.Errorf("got %+v", out)
	}
	for _, fault := range []proxy.Fault{proxy.WatchCut, proxy.Throttled, proxy.LostReply, proxy.ResetConnection} {
		if injections[fault].Hits() == 0 {
			t.Errorf("%s never struck", fault)
		}
	}
}

func TestTheCallersLoggerGetsTheRequests(t *testing.T) {
	s := newSite(t)
	core, logs := observer.New(zap.DebugLevel)
	s.configure(deploy.Config{Logger: zap.New(core)})
	s.Apply(secret("login", "password: hunter2hunter2")).Succeeds()
	var text string
	for _, entry := range logs.All() {
		text += fmt.Sprintln(entry.Message, entry.ContextMap())
	}
	s.Says(text, "method:PATCH path:/api/v1/namespaces/"+s.Release.Namespace+"/secrets/login")
	s.Omits(text, "hunter2", "aHVudGVy")
}

// recorder is a tracer that keeps its spans, and provider hands it out.
type (
	recorder struct {
		noop.Tracer
		mu    sync.Mutex
		spans []*span
	}
	provider struct {
		noop.TracerProvider
		tracer *recorder
	}
	span struct {
		noop.Span
		name, operation string
		parent          trace.Span
		failed          bool
		ends            int
	}
)

func (p provider) Tracer(string, ...trace.TracerOption) trace.Tracer { return p.tracer }

func (r *recorder) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	s, config := &span{name: name, parent: trace.SpanFromContext(ctx)}, trace.NewSpanStartConfig(opts...)
	for _, attribute := range config.Attributes() {
		if attribute.Key == "planrun.operation.id" {
			s.operation = attribute.Value.AsString()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spans = append(r.spans, s)
	return trace.ContextWithSpan(ctx, s), s
}

func (s *span) IsRecording() bool                   { return s.ends == 0 }
func (s *span) SetStatus(code codes.Code, _ string) { s.failed = code == codes.Error }
func (s *span) End(...trace.SpanEndOption)          { s.ends++ }

func TestOneSpanForEachOperation(t *testing.T) {
	s := newSite(t)
	p := s.withCustom(nil, deployment("first", 0, "image: app"), configMap("second", ""), configMap("hook", "", "planrun.dev/hook: pre-install"), alarm)
	tracer := &recorder{}
	var attempts []trace.Span
	s.configure(deploy.Config{TracerProvider: provider{tracer: tracer}, Runners: map[operation.Kind]executor.Runner{
		"custom": executor.RunnerFunc(func(ctx context.Context, _ operation.Operation) error {
			if attempts = append(attempts, trace.SpanFromContext(ctx)); len(attempts) == 1 {
				return &operation.Again{}
			}
			return errors.New("disk full")
		}),
	}})
	ctx, caller := tracer.Start(s.Context(), "caller")
	result, err := s.Deployer.Execute(ctx, p, deploy.Options{})
	s.only(err, deploy.ErrFailed)

	run := tracer.spans[1]
	if run.name != "planrun execute" || run.parent != caller || !run.failed || run.ends != 1 {
		t.Errorf("the run's span is %+v", run)
	}
	var got, want []string
	for _, step := range slices.Concat(result.Result.Steps, result.FailureResult.Steps) {
		if step.Outcome != plan.Skipped {
			want = append(want, fmt.Sprint(step.Operation, " ", step.Outcome != plan.Succeeded))
		}
	}
	for _, span := range tracer.spans[2:] {
		if got = append(got, fmt.Sprint(span.operation, " ", span.failed)); span.parent != run || span.ends != 1 {
			t.Errorf("want a child of the run that ended once, got %+v", span)
		}
		if span.operation == "mine" && !slices.Equal(attempts, []trace.Span{span, span}) {
			t.Errorf("the runner's two attempts had the spans %v", attempts)
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) || !slices.Contains(got, "mine true") {
		t.Errorf("got the spans %q, want %q", got, want)
	}
}
