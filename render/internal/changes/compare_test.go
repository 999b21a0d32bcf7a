package changes

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func without(diff []Line, sign Sign) (texts []string) {
	for _, l := range diff {
		if l.Sign != sign {
			texts = append(texts, l.Text)
		}
	}
	return texts
}

func TestCompareGivesBothSidesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Some cases are padded beyond the size that is compared exactly.
		padding := make([]string, rapid.SampledFrom([]int{0, 0, 1100}).Draw(t, "padding"))
		side := rapid.SliceOf(rapid.StringMatching("[a-h]"))
		a := slices.Concat(side.Draw(t, "a"), padding, side.Draw(t, "a's end"))
		b := slices.Concat(side.Draw(t, "b"), padding, side.Draw(t, "b's end"))
		if diff := compare(a, b); !slices.Equal(without(diff, Added), a) || !slices.Equal(without(diff, Removed), b) {
			t.Fatalf("%v", diff)
		}
	})
}

func TestSmallEditsToALargeValueStaySmall(t *testing.T) {
	var a []string
	for i := range 20000 {
		a = append(a, fmt.Sprint("line ", i))
	}
	b := slices.Insert(slices.Clone(a), 10000, "new")
	b[3], b[19990] = "changed", "changed"
	if diff := compare(a, b); len(diff)-len(without(diff, Added)) != 3 || len(diff)-len(without(diff, Removed)) != 2 || len(abridge(diff)) > 25 {
		t.Errorf("%d lines", len(abridge(diff)))
	}
}
