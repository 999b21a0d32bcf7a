//go:build !windows

package main

// terminalDevice is the keyboard, whatever standard input is.
const terminalDevice = "/dev/tty"

func enableEscapes(outputFile) bool { return true }
