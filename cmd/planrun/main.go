// Planrun deploys Kubernetes manifests as a graph of operations.
//
// The command only turns flags into calls of package deploy, and results into
// output; docs/cli.md is its reference.
package main

import (
	"context"
	"os"
)

// version is set by the linker: -X main.version=v1.2.3.
var version string

func main() {
	tuneGC()
	ctx, signals := watchSignals(context.Background(), func() { os.Exit(exitInterrupted) })
	a := &app{stdin: os.Stdin, stdout: &resultWriter{file: os.Stdout}, stderr: os.Stderr, signals: signals}
	os.Exit(a.main(ctx, os.Args))
}
