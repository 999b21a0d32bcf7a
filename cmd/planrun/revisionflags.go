package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/resource"
)

// policyFlag adds --policy, whose file [app.readPolicy] reads.
func (a *app) policyFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.policyFile, "policy", "", "`FILE` of annotations to set on the manifests, by selector")
	_ = cmd.MarkFlagFilename("policy", "yaml", "yml", "json")
}

func (a *app) readPolicy() error {
	if a.policyFile == "" {
		return nil
	}
	data, err := os.ReadFile(a.policyFile)
	if err != nil {
		return usage("--policy: %w", err)
	}
	a.options.Policy, err = resource.ParsePolicyFile(a.policyFile, data)
	return err
}

func (a *app) onlyFlag(cmd *cobra.Command) {
	cmd.Flags().Var(selectorsFlag(&a.options.Only), "only", "Change only `KIND[/NAME]`, and prune nothing; repeats")
}

// noteFlags adds the flags that describe a new revision.
func (a *app) noteFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.options.Description, "description", "", "`TEXT` to keep with the revision, for history")
	cmd.Flags().Var(labelsFlag(&a.options.Labels), "label", "`KEY=VALUE` to keep with the revision and later ones; KEY=null removes it; repeats")
}

// revisionFlag adds a flag that names one of the revisions of the release of -r.
func (a *app) revisionFlag(cmd *cobra.Command, revision *int, name, help string) {
	cmd.Flags().Var(intFlag(revision, 1), name, help)
	_ = cmd.RegisterFlagCompletionFunc(name, a.completeRevisions)
}

func showSecretsFlag(cmd *cobra.Command, show *bool) {
	cmd.Flags().BoolVar(show, "show-secrets", false, "Print secret values instead of hiding them")
}
