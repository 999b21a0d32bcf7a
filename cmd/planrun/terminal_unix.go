//go:build !windows

package main

import "os"

// terminalDevice is the keyboard, whatever standard input is.
const terminalDevice = "/dev/tty"

func enableEscapes(*os.File) bool { return true }
