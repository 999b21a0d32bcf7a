package readiness

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	"github.com/samber/lo"
)

// cel-go's own cost limit is not enough: it charges for a call after making it,
// and next to nothing for operands whose type is not declared, as an object's
// fields are not. This file bounds each value before it is built.
const (
	// costLimit is the one that the API server puts on a validation rule.
	costLimit = 1_000_000
	// bytesPerCost is how much text costs as much as one list item.
	bytesPerCost = 10
	// regexLimit bounds the instructions of a compiled regular expression.
	regexLimit = 5000
	// timeLimit ends a loop whose steps are cheap by the count and slow in fact.
	timeLimit = 10 * time.Second
)

var errTooCostly = interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: "cost limit exceeded"}

func tooCostly(err error) bool {
	_, cancelled := errors.AsType[interpreter.EvalCancelledError](err)
	return cancelled || errors.Is(err, context.DeadlineExceeded)
}

func limits(env *cel.Env) []cel.ProgramOption {
	return []cel.ProgramOption{
		cel.CostLimit(costLimit), cel.CostTracking(resultCost{}), cel.InterruptCheckFrequency(10),
		cel.CustomDecoratorV2(func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
			switch step := step.(type) {
			case interpreter.InterpretableConstructor:
				return boundedLiteral{step}, nil
			case interpreter.InterpretableCall:
				return boundedCall(env, step)
			}
			return step, nil
		}),
	}
}

// weigh gives the cost of a value with all that it holds. It stops counting past the limit.
func weigh(value ref.Val) int {
	total := 1 + len(textOf(value))/bytesPerCost
	switch value := value.(type) {
	case types.Bytes:
		total += len(value) / bytesPerCost
	case *types.Optional:
		if value.HasValue() {
			total += weigh(value.GetValue())
		}
	case traits.Iterable:
		for items := value.Iterator(); total <= costLimit && items.HasNext() == types.True; {
			item := items.Next()
			total += weigh(item)
			if entries, isMap := value.(traits.Mapper); isMap {
				total += weigh(entries.Get(item))
			}
		}
	}
	return total
}

func textOf(value ref.Val) string {
	text, _ := value.(types.String)
	return string(text)
}

// resultCost charges for the text that a call makes, and for what "+" appends to a list.
type resultCost struct{}

func (resultCost) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	switch {
	case result.Type() == types.StringType || result.Type() == types.BytesType:
		return new(uint64(weigh(result)))
	case function == operators.Add:
		return new(uint64(weigh(args[1])))
	}
	return nil
}

// boundedLiteral refuses a list or map that is too large, as one can be by holding the same value many times.
type boundedLiteral struct {
	interpreter.InterpretableConstructor
}

func (b boundedLiteral) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := b.InterpretableConstructor.Exec(frame)
	if weigh(value) > costLimit {
		panic(errTooCostly) // cel-go cancels an evaluation this way, and recovers.
	}
	return value
}

func (b boundedLiteral) Eval(activation interpreter.Activation) ref.Val {
	return b.Exec(interpreter.AsFrame(activation))
}

// forecasts gives the cost of the string functions for which it can be far above the size of their arguments.
var forecasts = map[string]func(args []ref.Val) int{
	"replace": func(args []ref.Val) int {
		return strings.Count(textOf(args[0]), textOf(args[1])) * len(textOf(args[2])) / bytesPerCost
	},
	"split": func(args []ref.Val) int { return strings.Count(textOf(args[0]), textOf(args[1])) },
	"join": func(args []ref.Val) int {
		return weigh(args[0]) * (1 + len(textOf(args[len(args)-1]))/bytesPerCost)
	},
	"indexOf":     searchCost,
	"lastIndexOf": searchCost,
}

func searchCost(args []ref.Val) int {
	return len(textOf(args[0])) * len(textOf(args[1])) / bytesPerCost / bytesPerCost
}

// boundedCall puts the check of its forecast before a call that has one.
func boundedCall(env *cel.Env, call interpreter.InterpretableCall) (interpreter.InterpretableV2, error) {
	forecast := forecasts[call.Function()]
	if forecast == nil {
		return call, nil
	}
	overloads, err := env.Functions()[call.Function()].Bindings()
	overload, found := lo.Find(overloads, func(o *functions.Overload) bool { return o.Operator == call.OverloadID() })
	if !found {
		return nil, errors.Join(err, errors.New("no bounded form of "+call.Function()))
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		switch {
		case forecast(args) > costLimit:
			panic(errTooCostly)
		case overload.Unary != nil:
			return overload.Unary(args[0])
		case overload.Binary != nil:
			return overload.Binary(args[0], args[1])
		}
		return overload.Function(args...)
	}), nil
}
