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
