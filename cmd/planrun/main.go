// Planrun deploys Kubernetes manifests as a graph of operations.
//
// The command only turns flags into calls of package deploy, and results into
// output; docs/cli.md is its reference.
package main

import (
	"context"
	"os"

	_ "github.com/planrun/planrun/cmd/planrun/internal/collector" // sets the heap's growth before other packages allocate
)

// version is set by the linker: -X main.version=v1.2.3.
var version string

func main() {
	ctx, signals := watchSignals(context.Background(), func() { os.Exit(exitInterrupted) })
	a := &app{stdin: os.Stdin, stdout: &resultWriter{file: os.Stdout}, stderr: os.Stderr, signals: signals}
	os.Exit(a.main(ctx, os.Args))
}
