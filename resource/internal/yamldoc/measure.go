package yamldoc

import "strings"

// measuredFrom is the size below which a chunk cannot cost much memory, whatever it holds.
const measuredFrom = 512 << 10

// Objects estimates, without building a value, how many objects a large chunk
// holds: its JSON values, or the items of its list or List. It gives 1 for a small one.
func (c Chunk) Objects() int {
	switch {
	case len(c.text) < measuredFrom:
		return 1
	case c.opensAsJSON():
		return max(c.jsonObjects(), 1)
	}
	_, list, isList := strings.Cut(c.text, "\nitems:\n")
	if !isList {
		list = strings.TrimPrefix(c.text, "items:\n")
	}
	count, dash := 0, ""
	for line := range strings.Lines(list) {
		content := strings.TrimLeft(line, " ")
		if dash == "" && content != "\n" && content[0] != '#' {
			if content[0] != '-' {
				break
			}
			dash = line[:len(line)-len(content)+1]
		}
		if dash != "" && strings.HasPrefix(line, dash) {
			count++
		}
	}
	return max(count, 1)
}

func (c Chunk) jsonObjects() (count int) {
	p := jsonParser{text: c.text}
	items := func() {
		p.members(']', func() {
			count++
			p.skip()
		})
	}
	for p.failure == nil {
		switch p.peek() {
		case '[':
			items()
		case '{':
			before := count
			p.members('}', func() {
				if p.key() == "items" && p.peek() == '[' {
					items()
				} else {
					p.skip()
				}
			})
			count = max(count, before+1)
		default:
			return count
		}
	}
	return count
}

// tooManyValues counts the marks that can open a key or a value. It overrates
// text that holds such marks, but no object that a cluster can store.
func (c Chunk) tooManyValues() bool {
	if len(c.text) < measuredFrom {
		return false
	}
	values := 0
	for mark, opens := range map[string]int{",": 2, ": ": 2, ":\n": 2, "- ": 1, "-\n": 1, "? ": 2, "[": 1, "{": 2} {
		values += opens * strings.Count(c.text, mark)
	}
	return values > maxValues && values/maxValues >= c.Objects()
}
