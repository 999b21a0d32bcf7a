package deploy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

const (
	// mostShown bounds the objects in each list of a report; RunError's fields hold all.
	mostShown = 20
	// shownLines bounds the log lines of each container in a report.
	shownLines = 10
	// shownWidth bounds the characters of each such line.
	shownWidth = 500
)

func (e *RunError) add(evidence *plan.Evidence, subject string) {
	e.Evidence, e.subjects = append(e.Evidence, evidence), append(e.subjects, subject)
}

// undone adds the outcome of the rollback that followed the failure.
func (e *RunError) undone(result *Result, err error) {
	switch {
	case err != nil:
		e.Cleanup = append(e.Cleanup, fmt.Errorf("the rollback failed: %w", err))
	case result.Plan.Action == resource.Uninstall:
		e.epilogue = "there was no good revision, so the release was uninstalled"
	default:
		e.epilogue = fmt.Sprintf("rolled back, as revision %d", result.Release.Revision)
	}
}

// summary is the first cause in one line, for the release record.
func (e *RunError) summary() string {
	var parts []string
	if e.headline != "" {
		parts = append(parts, e.headline)
	}
	if len(e.subjects) > 0 {
		parts = append(parts, e.subjects[0], e.Evidence[0].Reason)
	}
	return lo.Ellipsis(strings.Join(parts, ": "), 500)
}

// Error gives the report.
func (e *RunError) Error() string {
	lines := slices.Concat(lo.Compact([]string{e.headline}), e.jointLines())
	if len(e.parts) == 0 {
		lines = append(lines, e.evidenceLines()...)
	}
	for _, err := range e.Cleanup {
		lines = append(lines, "afterwards: "+strings.ReplaceAll(err.Error(), "\n", "\n  "))
	}
	return strings.Join(append(lines, lo.Compact([]string{e.epilogue})...), "\n")
}

func (e *RunError) evidenceLines() (lines []string) {
	for i, evidence := range lo.Slice(e.Evidence, 0, mostShown) {
		subject, _ := lo.Nth(e.subjects, i)
		lines = append(lines, describe(lo.CoalesceOrEmpty(subject, evidence.Resource.String()), evidence)...)
	}
	if more := len(e.Evidence) - mostShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	if len(e.NotStarted) > 0 {
		names := lo.Map(e.NotStarted, func(id resource.ID, _ int) string { return id.String() })
		lines = append(lines, "  not started because of "+lo.Ternary(len(e.Evidence) > 1, "them", "it")+": "+listed(names))
	}
	if len(e.quota) > 0 {
		names := lo.Map(e.quota, func(id resource.ID, _ int) string { return id.String() })
		lines = append(lines, "  the quota also counts what is pruned only after a success: "+listed(names)+"; raise the quota, or scale that down or delete it first")
	}
	return lines
}

func listed(names []string) string {
	if more := len(names) - mostShown; more > 0 {
		names = append(names[:mostShown:mostShown], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

func describe(subject string, evidence *plan.Evidence) []string {
	lines := []string{subject + ": " + evidence.Reason}
	section := func(title string, entries []string) {
		if len(entries) > 0 {
			lines = append(lines, "  "+title+":")
			for _, entry := range lo.Subset(entries, -shownLines, shownLines) {
				lines = append(lines, "    "+lo.Ternary(utf8.RuneCountInString(entry) > shownWidth, lo.Substring(entry, 0, shownWidth)+"…", entry))
			}
		}
	}
	for _, c := range evidence.Containers {
		// Only what the reason has not said is added to the pod's name.
		name, blamed := "pod "+c.Pod, strings.Contains(evidence.Reason, "container "+strconv.Quote(c.Container))
		if !blamed {
			name += ", container " + c.Container
		}
		if c.ExitCode != nil && (!blamed || !strings.Contains(evidence.Reason, fmt.Sprint(" exited ", *c.ExitCode))) {
			name += fmt.Sprintf(", exit code %d", *c.ExitCode)
		}
		switch {
		case len(c.Log)+len(c.PreviousLog) > 0:
		case !blamed:
			lines = append(lines, "  "+name+": "+c.State)
		case c.ExitCode != nil:
			lines = append(lines, "  "+name+", no log lines")
		default:
			lines = append(lines, "  "+name)
		}
		section(name+", last log lines", c.Log)
		section(lo.Ternary(len(c.Log) > 0, "before its last restart", name+", log before its last restart"), c.PreviousLog)
	}
	section("events", evidence.Events)
	if evidence.Source.File != "" {
		lines = append(lines, "  defined at "+evidence.Source.String())
	}
	return lines
}
