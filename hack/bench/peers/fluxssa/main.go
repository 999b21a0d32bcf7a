// Command fluxssa deploys a manifest file with Flux's ssa library, as a benchmark peer.
// It is tuned in Flux's favour: no client throttling, 16 workers, a one-second poll.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/utils"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: fluxssa FILE TIMEOUT")
	}
	if err := deploy(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func deploy(path, limit string) error {
	timeout, err := time.ParseDuration(limit)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	objects, err := utils.ReadObjects(file)
	if err != nil {
		return err
	}
	cfg, err := config.GetConfig()
	if err != nil {
		return err
	}
	cfg.QPS = -1
	kube, err := client.New(cfg, client.Options{})
	if err != nil {
		return err
	}
	poller := polling.NewStatusPoller(kube, kube.RESTMapper(), polling.Options{})
	manager := ssa.NewResourceManager(kube, poller, ssa.Owner{Field: "flux", Group: "flux.test"})
	manager.SetConcurrency(16)
	changes, err := manager.ApplyAllStaged(context.Background(), objects, ssa.DefaultApplyOptions())
	if err != nil {
		return err
	}
	return manager.WaitForSet(changes.ToObjMetadataSet(), ssa.WaitOptions{Interval: time.Second, Timeout: timeout, FailFast: true})
}
