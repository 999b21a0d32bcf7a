package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/resource/chart"
)

// chartFlags are Helm's flags for a chart and its values.
type chartFlags struct {
	source       chart.Options
	values       chart.ValueSources
	input        chart.Input
	reuse        [len(reuseChoices)]bool
	kubeInsecure bool
}

var reuseChoices = [...]chart.Reuse{chart.ResetValues, chart.ReuseValues, chart.ResetThenReuseValues}

// forCharts annotates the flags that mean nothing without a chart.
const forCharts = "for-charts"

// chartFlags adds the flags of a command that takes a chart.
func (a *app) chartFlags(cmd *cobra.Command) {
	c, f := &a.chart, pflag.NewFlagSet("", pflag.ContinueOnError)
	f.StringSliceVarP(&c.values.Files, "values", "f", nil, "Read a chart's values from `FILE`, a URL, or - for standard input; repeats")
	f.StringArrayVar(&c.values.Set, "set", nil, "Set values, as `KEY=VALUE`[,...]; repeats")
	f.StringArrayVar(&c.values.SetString, "set-string", nil, "Set values that stay strings, as `KEY=VALUE`[,...]; repeats")
	f.StringArrayVar(&c.values.SetJSON, "set-json", nil, "Set values as `KEY=JSON`[,...], or merge a JSON object; repeats")
	f.StringArrayVar(&c.values.SetFile, "set-file", nil, "Set values to the content of files, as `KEY=FILE`[,...]; repeats")
	f.StringArrayVar(&c.values.SetLiteral, "set-literal", nil, "Set one string exactly as written, as `KEY=VALUE`; repeats")
	for i, help := range [len(reuseChoices)]string{
		"Drop the last revision's values, even if none are given",
		"Lay the values over the last revision's, and over its chart's defaults",
		"Lay the values over the last revision's, and over the new chart's defaults",
	} {
		f.BoolVar(&c.reuse[i], string(reuseChoices[i]), false, help)
	}
	f.BoolVar(&c.input.SkipCRDs, "skip-crds", false, "Leave out the chart's crds/ directories")
	f.BoolVar(&c.input.SkipSchemaValidation, "skip-schema-validation", false, "Do not check the values against the chart's schema")

	s := &c.source
	f.StringVar(&s.Repo, "repo", "", "`URL` of the repository that holds the chart")
	f.StringVar(&s.Version, "version", "", "`VERSION` of the chart, or a range such as ^2.0 (default: the newest)")
	f.BoolVar(&s.Devel, "devel", false, "Without --version, consider pre-releases too")
	f.BoolVar(&s.Verify, "verify", false, "Refuse a chart that no key in the keyring has signed")
	f.StringVar(&s.Keyring, "keyring", "", "`FILE` of public keys for --verify (default: GnuPG's)")
	f.StringVar(&s.Username, "username", "", "`NAME` of the user of the chart's repository or registry")
	f.StringVar(&s.Password, "password", "", "That user's `PASSWORD`; PLANRUN_PASSWORD keeps it off the command line")
	f.BoolVar(&s.PassCredentials, "pass-credentials", false, "Send the password to other hosts too, such as those of dependencies")
	f.StringVar(&s.CAFile, "ca-file", "", "`FILE` of the CA that signed the repository's certificate")
	f.StringVar(&s.CertFile, "cert-file", "", "`FILE` of a client certificate for the repository")
	f.StringVar(&s.KeyFile, "key-file", "", "`FILE` of that certificate's key")
	f.BoolVar(&s.PlainHTTP, "plain-http", false, "Talk to registries without TLS")
	f.BoolVar(&c.kubeInsecure, "kube-insecure-skip-tls-verify", false, "Do not check the cluster's certificate; with a chart, --insecure-skip-tls-verify is for downloads")
	addForCharts(cmd, f)
}

// offlineFlags adds the flags that describe a cluster to a chart, where there is none.
func (a *app) offlineFlags(cmd *cobra.Command) {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.StringVar(&a.chart.input.KubeVersion, "kube-version", "", "Kubernetes `VERSION` that a chart sees without a cluster")
	f.StringSliceVarP(&a.chart.input.APIVersions, "api-versions", "a", nil, "`GROUP/VERSION`[/KIND] that a chart sees beside the built-in ones; repeats")
	addForCharts(cmd, f)
}

func addForCharts(cmd *cobra.Command, set *pflag.FlagSet) {
	set.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{forCharts: nil} })
	cmd.Flags().AddFlagSet(set)
}

// givenChartFlag names a flag for charts that the command line has, if any.
func givenChartFlag(cmd *cobra.Command) (name string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if _, ok := flag.Annotations[forCharts]; ok {
			name = flag.Name
		}
	})
	return name
}

// namesChart reports whether the arguments are a chart, and refuses what could be meant either way.
func (a *app) namesChart(cmd *cobra.Command, args []string) (bool, error) {
	flag, found := givenChartFlag(cmd), slices.IndexFunc(args, chart.Is)
	missing := len(args) > 0 && args[len(args)-1] != "-" && !exists(args[len(args)-1])
	remote := missing && (flag != "" || a.chart.source.Repo != "")
	switch {
	case found < 0 && !remote && flag == "":
		return false, nil
	case len(args) == 0:
		return false, usage("name the chart that --%s is for", flag)
	case found < 0 && !remote:
		return false, usage("--%s is for a chart, and %s is none: a chart's directory has a Chart.yaml", flag, args[0])
	case len(args) == 2 && found != 0 && !exists(args[0]):
		return false, usage("give the chart alone, and name the release with -r %s", args[0])
	case len(args) > 1:
		return false, usage("a chart is the whole input of a release: give no other path beside it")
	}
	return true, nil
}

// loadChart fetches the chart and reads its values, within --timeout.
func (a *app) loadChart(cmd *cobra.Command, ref string) (chart.Input, error) {
	c := a.chart
	// As in Helm, the first choice wins over the later ones.
	if i := slices.Index(c.reuse[:], true); i >= 0 {
		c.input.Reuse = reuseChoices[i]
	}
	// To Helm's users this flag is about downloads, so it must not weaken the connection to the cluster.
	if insecure := cmd.Flag("insecure-skip-tls-verify"); insecure.Changed || c.kubeInsecure {
		c.source.InsecureSkipTLSVerify = insecure.Changed && insecure.Value.String() == "true"
		if err := insecure.Value.Set(strconv.FormatBool(c.kubeInsecure)); err != nil {
			return c.input, err
		}
	}
	if cmd.Flags().Changed("version") && c.source.Repo == "" && exists(ref) {
		a.warnings = append(a.warnings, "--version has no effect on the local chart "+ref)
	}
	a.stdinRead = slices.Contains(c.values.Files, "-") || slices.ContainsFunc(c.values.SetFile, func(set string) bool { return strings.Contains(set+",", "=-,") })
	c.values.Stdin = a.stdin
	c.source.OnProgress = a.downloadProgress()
	c.values.OnProgress = c.source.OnProgress

	ctx, cancel := a.withTimeout(cmd)
	defer cancel()
	var err error
	if c.input.Values, err = chart.ReadValues(ctx, c.values); err == nil {
		c.input.Chart, err = chart.Load(ctx, ref, c.source)
	}
	return c.input, err
}

// withTimeout bounds a step that comes before the cluster is asked.
func (a *app) withTimeout(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(cmd.Context(), a.options.Timeout, fmt.Errorf("not done within %s (--timeout)", a.options.Timeout))
}

// downloadProgress writes a line when a download ends, and every second until then.
func (a *app) downloadProgress() func(chart.Progress) {
	last := time.Now()
	return func(p chart.Progress) {
		switch {
		case p.Done:
			a.say(redact.Text(fmt.Sprintf("Downloaded %s (%s)", p.Name, byteSize(p.Bytes))))
		case time.Since(last) < time.Second:
			return
		case p.Total > 0:
			a.say(redact.Text(fmt.Sprintf("Downloading %s: %s of %s", p.Name, byteSize(p.Bytes), byteSize(p.Total))))
		default:
			a.say(redact.Text(fmt.Sprintf("Downloading %s: %s", p.Name, byteSize(p.Bytes))))
		}
		last = time.Now()
	}
}

func byteSize(n int64) string {
	if n < 1<<20 {
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
