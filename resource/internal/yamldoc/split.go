package yamldoc

import (
	"iter"
	"strings"
)

// Chunk is the text between two document markers. Chunks can be parsed
// independently, and so at the same time.
type Chunk struct {
	// Line is where the text starts, from 1.
	Line int
	text string
}

// Size is the chunk's length in bytes.
func (c Chunk) Size() int { return len(c.text) }

// Text is the chunk as it was written.
func (c Chunk) Text() string { return c.text }

// Contains reports whether the chunk's text holds s.
func (c Chunk) Contains(s string) bool { return strings.Contains(c.text, s) }

// Origin returns the path of a "# Source:" comment that opens the chunk.
func (c Chunk) Origin() string {
	line, _, _ := strings.Cut(strings.TrimSpace(c.text), "\n")
	if path, ok := strings.CutPrefix(line, "# Source: "); ok {
		return path
	}
	return ""
}

// Split cuts the result of [Decode] at "---", "..." and directives, leaving out
// chunks that hold only comments. YAML allows these markers at the start of a
// line nowhere else, not even inside a value.
func Split(text string) iter.Seq[Chunk] {
	return func(yield func(Chunk) bool) {
		start, startLine, filled := 0, 1, false
		offset, number := 0, 0
		for line := range strings.Lines(text) {
			number++
			n := markerLength(line)
			if n > 0 {
				if filled && !yield(Chunk{startLine, text[start:offset]}) {
					return
				}
				start, startLine, filled = offset+n, number, false
			}
			if !filled {
				content := strings.TrimLeft(line[n:], " \t\n")
				filled = content != "" && content[0] != '#'
				if n > 0 || !filled && strings.Contains(line, "\t") {
					// What precedes the content must not count as indentation, nor a tab trip the parser.
					start, startLine = offset+len(line)-len(content), number
					if content == "" {
						startLine++
					}
				}
			}
			offset += len(line)
		}
		if filled {
			yield(Chunk{startLine, text[start:]})
		}
	}
}

func markerLength(line string) int {
	if len(line) < 4 {
		return 0
	}
	switch line[:3] {
	case "---", "...":
		// "---#" is not YAML, but kubectl splits there.
		if strings.IndexByte(" \t\n#", line[3]) >= 0 {
			return 3
		}
	case "%YA", "%TA":
		if strings.HasPrefix(line, "%YAML ") || strings.HasPrefix(line, "%TAG ") {
			return len(line) - 1
		}
	}
	return 0
}
