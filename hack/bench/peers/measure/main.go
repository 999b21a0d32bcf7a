// Command measure runs a command, and writes its time and memory to a file as JSON.
//
// It is a program of its own, and a tiny one, because the kernel's figure for a
// child's peak memory starts from that of its parent.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: measure FILE LIMIT COMMAND...")
	}
	if err := measure(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		log.Fatal(err)
	}
}

func measure(file, limit string, command []string) error {
	timeout, err := time.ParseDuration(limit)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	began := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	seconds, state := time.Since(began).Seconds(), cmd.ProcessState
	mib := float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" { // which counts bytes, not KiB
		mib /= 1024
	}
	figures, err := json.Marshal(struct {
		Seconds, CPU, MiB float64
		OK                bool
	}{seconds, (state.UserTime() + state.SystemTime()).Seconds(), mib, state.Success()})
	if err != nil {
		return err
	}
	return os.WriteFile(file, figures, 0o600)
}
