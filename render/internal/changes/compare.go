package changes

import (
	"slices"
	"sort"
)

// maxCells bounds the table of an exact comparison.
const maxCells = 1 << 20

// compare gives the lines of a and b as kept, removed and added. What is too
// large to compare exactly is first cut at the lines that occur once in each.
func compare(a, b []string) []Line {
	if len(a)*len(b) <= maxCells {
		return exact(a, b)
	}
	var out []Line
	i, j := 0, 0
	for _, at := range anchors(a, b) {
		out = append(append(out, exact(a[i:at[0]], b[j:at[1]])...), Line{Context, a[at[0]]})
		i, j = at[0]+1, at[1]+1
	}
	return append(out, exact(a[i:], b[j:])...)
}

// anchors pairs the lines that occur once on each side, and keeps the longest
// run of pairs that are in the same order on both.
func anchors(a, b []string) [][2]int {
	type seen struct{ inA, inB, at int }
	index := map[string]seen{}
	for _, line := range a {
		index[line] = seen{inA: index[line].inA + 1}
	}
	for j, line := range b {
		s := index[line]
		index[line] = seen{s.inA, s.inB + 1, j}
	}
	var tails []int
	previous := make([]int, len(a))
	for i, line := range a {
		s := index[line]
		if s.inA != 1 || s.inB != 1 {
			continue
		}
		k := sort.Search(len(tails), func(k int) bool { return index[a[tails[k]]].at > s.at })
		if k > 0 {
			previous[i] = tails[k-1]
		}
		if k == len(tails) {
			tails = append(tails, i)
		}
		tails[k] = i
	}
	pairs := make([][2]int, len(tails))
	if len(tails) > 0 {
		for k, i := len(tails)-1, tails[len(tails)-1]; k >= 0; k, i = k-1, previous[i] {
			pairs[k] = [2]int{i, index[a[i]].at}
		}
	}
	return pairs
}

// exact finds a longest common subsequence; past maxCells it replaces all that
// lies between the common start and the common end.
func exact(a, b []string) []Line {
	var head, tail []Line
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		head, a, b = append(head, Line{Context, a[0]}), a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		tail, a, b = append(tail, Line{Context, a[len(a)-1]}), a[:len(a)-1], b[:len(b)-1]
	}
	slices.Reverse(tail)
	i, j := 0, 0
	if len(a)*len(b) <= maxCells {
		width := len(b) + 1
		common := make([]int32, (len(a)+1)*width)
		for i := range slices.Backward(a) {
			for j := range slices.Backward(b) {
				common[i*width+j] = max(common[(i+1)*width+j], common[i*width+j+1])
				if a[i] == b[j] {
					common[i*width+j] = common[(i+1)*width+j+1] + 1
				}
			}
		}
		for i < len(a) && j < len(b) {
			switch {
			case a[i] == b[j]:
				head, i, j = append(head, Line{Context, a[i]}), i+1, j+1
			case common[(i+1)*width+j] >= common[i*width+j+1]:
				head, i = append(head, Line{Removed, a[i]}), i+1
			default:
				head, j = append(head, Line{Added, b[j]}), j+1
			}
		}
	}
	for _, line := range a[i:] {
		head = append(head, Line{Removed, line})
	}
	for _, line := range b[j:] {
		head = append(head, Line{Added, line})
	}
	return append(head, tail...)
}
