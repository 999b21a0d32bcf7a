// Package soak_test takes random releases through their lives with the real
// program, under faults and kills, and among others who write too.
// docs/reliability.md has the method.
package soak_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestSoak(t *testing.T) {
	st := newStage(t)
	first, count := setting(t, "PLANRUN_SOAK_SEED", 1), setting(t, "PLANRUN_SOAK_SEQUENCES", 4)
	began, sum := time.Now(), st.totals

	// A sequence mostly waits, so far more run at once than go test's -parallel would allow.
	var group errgroup.Group
	group.SetLimit(setting(t, "PLANRUN_SOAK_PARALLEL", 24))
	for seed := first; seed < first+count; seed++ {
		group.Go(func() error {
			sc := randomScript(uint64(seed))
			sum.add(sequences, sequences+", of "+cmp.Or(string(sc.form), "manifest")+"s")
			if !t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) { st.play(t, sc).report() }) {
				sum.add(failedSequences)
			}
			return nil
		})
	}
	_ = group.Wait()
	t.Logf("seeds %d to %d, in %s:\n%s", first, first+count-1, time.Since(began).Round(time.Second), sum)
	if count >= 4 && (sum.counts[kills] == 0 || sum.counts[faults] == 0) {
		t.Error("nothing was killed, or no fault struck: this soak proves nothing")
	}
}

func setting(t *testing.T, name string, otherwise int) int {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		t.Fatalf("%s=%s is not a positive number", name, text)
	}
	return n
}

// The totals that are printed even when they are zero. Others break them down.
const (
	sequences       = "sequences"
	failedSequences = "sequences, failed"
	runs            = "runs"
	deeds           = "deeds of a stranger"
	helmTurns       = "turns of Helm"
	kills           = "kills"
	interrupts      = "interrupts"
	faults          = "faults"
	breaches        = "breaches"
)

type totals struct {
	mu     sync.Mutex
	counts map[string]int
}

func (s *totals) add(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		s.counts[name]++
	}
}

func (s *totals) String() string {
	names := slices.AppendSeq([]string{sequences, failedSequences, runs, deeds, helmTurns, kills, interrupts, faults, breaches}, maps.Keys(s.counts))
	slices.Sort(names)
	var text strings.Builder
	for _, name := range slices.Compact(names) {
		fmt.Fprintf(&text, "%7d %s\n", s.counts[name], name)
	}
	return text.String()
}
