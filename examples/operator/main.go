// Operator reconciles Release objects with planrun: it deploys their manifests,
// repairs drift, reports in a Ready condition, and uninstalls on deletion.
//
//	kubectl apply -f crd.yaml
//	go run . -namespace default &
//	kubectl apply -f release.yaml
//
// It deploys with its own rights, so whoever may write a Release has them too.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/planrun/planrun/deploy"
)

func main() {
	namespace := flag.String("namespace", "", "the namespace whose releases are reconciled; empty means all")
	interval := flag.Duration("interval", 5*time.Minute, "how often drift is repaired and a failed deploy is tried again")
	flag.Parse()
	ctrllog.SetLogger(funcr.New(func(prefix, args string) { log.Println(prefix, args) }, funcr.Options{}))
	if err := run(signals.SetupSignalHandler(), config.GetConfigOrDie(), *namespace, *interval); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, cluster *rest.Config, namespace string, interval time.Duration) error {
	deployer, err := deploy.New(cluster, deploy.Config{})
	if err != nil {
		return err
	}
	mgr, err := manager.New(cluster, manager.Options{
		Scheme:  newScheme(),
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Metrics: metrics.Options{BindAddress: "0"},
	})
	if err != nil {
		return err
	}
	// A deploy takes as long as its rollout, so several run at once.
	err = builder.ControllerManagedBy(mgr).
		For(&Release{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16, SkipNameValidation: new(true)}).
		Complete(&reconciler{client: mgr.GetClient(), deployer: deployer, interval: interval})
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
