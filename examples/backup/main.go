// Backup deploys a database and its migration, and runs a command of yours
// between the two. It uses the cluster in $KUBECONFIG:
//
//	go run ./examples/backup NAMESPACE examples/backup/manifests ./dump-database.sh
//
// If the command fails, the migration does not start and the revision is marked failed.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

const kindBackup operation.Kind = "backup"

// params travel in the operation, and so in a saved plan too.
type params struct {
	Revision int `json:"revision"`
}

// addBackup puts a backup between the database and the migration, if that is going to run.
func addBackup(p *plan.Plan) error {
	for _, change := range p.Changes {
		if change.Resource.Kind == "Job" && change.Resource.Name == "migrate" && change.Effect == plan.Unchanged {
			return nil
		}
	}
	encoded, err := json.Marshal(params{Revision: p.Release.Revision})
	if err != nil {
		return err
	}
	return p.Insert(
		operation.Operation{ID: "backup/db", Kind: kindBackup, Title: "back up the database", Params: encoded},
		p.Find(resource.Selector{Kind: "StatefulSet", Name: "db"}),
		p.Find(resource.Selector{Kind: "Job", Name: "migrate"}),
	)
}

// backupRunner runs the command, with the revision to come in $REVISION.
func backupRunner(command []string) executor.RunnerFunc {
	return func(ctx context.Context, op operation.Operation) error {
		var p params
		if err := json.Unmarshal(op.Params, &p); err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Env = append(os.Environ(), fmt.Sprintf("REVISION=%d", p.Revision))
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}
}

func apply(ctx context.Context, config *rest.Config, namespace, path string, command ...string) (*deploy.Result, error) {
	set, err := resource.Load([]string{path}, resource.LoadOptions{})
	if err != nil {
		return nil, err
	}
	deployer, err := deploy.New(config, deploy.Config{Runners: map[operation.Kind]executor.Runner{kindBackup: backupRunner(command)}})
	if err != nil {
		return nil, err
	}
	p, err := deployer.Plan(ctx, deploy.Release{Name: "app", Namespace: namespace}, set.Resources, deploy.Options{})
	if err != nil {
		return nil, err
	}
	if err := addBackup(p); err != nil {
		return nil, err
	}
	return deployer.Execute(ctx, p, deploy.Options{})
}

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: backup NAMESPACE PATH COMMAND [ARGUMENT...]")
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	result, err := apply(context.Background(), config, os.Args[1], os.Args[2], os.Args[3:]...)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("revision %d is %s", result.Release.Revision, result.Release.Status)
}
