package deploy

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

// spans holds one span for each running operation, however many attempts it takes.
type spans struct {
	parent context.Context
	tracer trace.Tracer
	open   sync.Map
}

func newSpans(parent context.Context, tracer trace.Tracer) *spans {
	if !trace.SpanFromContext(parent).IsRecording() {
		tracer = nil
	}
	return &spans{parent: parent, tracer: tracer}
}

func (s *spans) start(op operation.Operation) {
	if s.tracer == nil {
		return
	}
	_, span := s.tracer.Start(s.parent, op.String(), trace.WithAttributes(
		attribute.String("planrun.operation.id", op.ID), attribute.String("planrun.operation.kind", string(op.Kind))))
	s.open.Store(op.ID, span)
}

func (s *spans) context(ctx context.Context, op operation.Operation) context.Context {
	stored, _ := s.open.Load(op.ID)
	if span, ok := stored.(trace.Span); ok {
		return trace.ContextWithSpan(ctx, span)
	}
	return ctx
}

func (s *spans) end(op operation.Operation, step plan.Step) {
	stored, _ := s.open.LoadAndDelete(op.ID)
	if span, ok := stored.(trace.Span); ok {
		span.SetAttributes(attribute.String("planrun.operation.outcome", string(step.Outcome)), attribute.Int("planrun.operation.attempts", step.Attempts))
		endSpan(span, step.Err)
	}
}

func endSpan(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}
