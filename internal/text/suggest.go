package text

import "strings"

// Nearest returns the candidate that is fewest typing slips away from word,
// ignoring letter case, and whether it is near enough to be worth suggesting.
// When it is not, the result is still the nearest one, or "" without
// candidates. Ties go to the candidate that sorts first, so the order of
// candidates does not matter.
func Nearest(word string, candidates []string) (string, bool) {
	typed := []rune(strings.ToLower(word))
	best, fewest := "", -1
	for _, candidate := range candidates {
		d := distance(typed, []rune(strings.ToLower(candidate)))
		if fewest < 0 || d < fewest || d == fewest && candidate < best {
			best, fewest = candidate, d
		}
	}
	return best, fewest >= 0 && fewest < len(typed) && fewest <= max(2, len(typed)/3)
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b []rune) int {
	n := len(b) + 1
	rows := make([]int, 3*n)
	older, last, row := rows[:n], rows[n:2*n], rows[2*n:]
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j < n; j++ {
			cost := 1
			if a[i-1] == b[j-1] {
				cost = 0
			}
			row[j] = min(last[j]+1, row[j-1]+1, last[j-1]+cost)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[n-1]
}
