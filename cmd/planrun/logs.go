package main

import (
	"bytes"
	"io"
	"log"
	"strings"

	"github.com/go-logr/logr/funcr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"

	"github.com/planrun/planrun/internal/redact"
)

// routeLogs sends what client-go and net/http log to the debug log, or nowhere.
// klog's verbosity stays 0: above it, client-go logs bodies, and so Secrets.
func (a *app) routeLogs(debug bool) {
	logger := zap.NewNop()
	if debug {
		config := zap.NewDevelopmentEncoderConfig()
		config.ConsoleSeparator = " "
		sink := zapcore.Lock(zapcore.AddSync(harmless{a.stderr}))
		logger = zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(config), sink, zapcore.DebugLevel), zap.ErrorOutput(zapcore.AddSync(io.Discard)))
	}
	a.logger = logger
	client := logger.Named("client-go")
	klog.SetLogger(funcr.New(func(_, line string) { client.Debug(line) }, funcr.Options{}))
	log.SetFlags(0)
	log.SetOutput(withoutValues{zap.NewStdLog(client).Writer()})
}

// withoutValues cuts off the value that Helm quotes, in brackets, when it cannot merge it.
type withoutValues struct{ out io.Writer }

func (w withoutValues) Write(entry []byte) (int, error) {
	line := entry
	if bytes.HasPrefix(entry, []byte("warning: ")) {
		line, _, _ = bytes.Cut(entry, []byte(" ("))
	}
	_, err := w.out.Write(line)
	return len(entry), err
}

// harmless makes one safe line of each log entry.
type harmless struct{ out io.Writer }

func (h harmless) Write(entry []byte) (int, error) {
	_, err := io.WriteString(h.out, redact.Text(strings.TrimSuffix(string(entry), "\n"))+"\n")
	return len(entry), err
}
