package main

import "golang.org/x/sys/windows"

// terminalDevice is the keyboard, whatever standard input is.
const terminalDevice = "CONIN$"

// enableEscapes fails on a console that is too old to understand them.
func enableEscapes(f outputFile) bool {
	console := windows.Handle(f.Fd())
	var mode uint32
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
