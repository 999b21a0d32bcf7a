package view

// Style says whether text is coloured.
type Style struct{ Color bool }

type ink string

const (
	noInk  ink = ""
	bold   ink = "1"
	faint  ink = "2"
	red    ink = "31"
	green  ink = "32"
	yellow ink = "33"
	cyan   ink = "36"
)

func (s Style) paint(color ink, text string) string {
	if !s.Color || color == noInk || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}
