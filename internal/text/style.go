package text

// Style is the parameter of an SGR escape sequence.
type Style string

// The styles. They use the terminal's own palette, so they suit any background.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Dim     Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Magenta Style = "35"
	Cyan    Style = "36"
	Alarm   Style = "1;31"
)

// Painter colours text if it is true.
type Painter bool

// Paint gives text in a style.
func (p Painter) Paint(style Style, text string) string {
	if !p || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
