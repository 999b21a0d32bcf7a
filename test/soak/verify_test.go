package soak_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/release/recordsecret"
)

// live is what the soak compares of an object in the cluster.
type live struct {
	metav1.ObjectMeta
	// keys are those of its data; template is the edition of its pods.
	keys     []string
	template string
}

// verify compares the namespace with what a command that succeeded was to leave.
func (s *sequence) verify(c command, clean bool) {
	s.totals.add("states verified")
	secrets := s.secrets()
	records := s.records(secrets)
	s.verifyHistory(c, records, secrets)
	if clean {
		s.verifyLock(len(records) > 0)
	}

	found := s.objects(secrets)
	for key, version := range s.foreign {
		if found[key].ResourceVersion != version {
			s.breach("the foreign %s was changed or deleted", key)
		}
		delete(found, key)
	}
	for _, o := range c.wanted.objects {
		got, exists := found[o.key()]
		delete(found, o.key())
		if o.events == nil {
			s.verifyObject(o, got, exists)
		} else if newest, ok := lo.Last(records); ok {
			s.verifyHook(o, got, exists, newest.State.Run)
		}
	}
	for _, v := range s.versions {
		for _, o := range v.objects {
			if o.stays() || s.pinned[o.key()] || o.expires && found[o.key()].DeletionTimestamp != nil {
				delete(found, o.key())
			}
		}
	}
	if len(found) > 0 {
		s.breach("left over after %s: %v", c.args[0], slices.Sorted(maps.Keys(found)))
	}
}

func (s *sequence) verifyObject(o object, got live, exists bool) {
	edition := strconv.Itoa(o.edition)
	switch {
	case !exists || got.DeletionTimestamp != nil:
		s.breach("%s is wanted, and is gone or going", o.key())
	case got.Annotations[editionMark] != edition, (o.kind == "Deployment" || o.kind == "Job") && got.template != edition:
		s.breach("%s is of edition %s, with pods of %q, not %s", o.key(), got.Annotations[editionMark], got.template, edition)
	case (o.kind == "ConfigMap" || o.kind == "Secret") && !slices.Equal(got.keys, []string{o.dataKey()}):
		s.breach("%s has the keys %v, not %s", o.key(), got.keys, o.dataKey())
	case got.Annotations[marks.ReleaseName] != releaseName:
		s.breach("%s is not marked as the release's", o.key())
	}
}

// verifyHook checks a hook of the action that made the newest revision.
func (s *sequence) verifyHook(o object, got live, exists bool, run string) {
	action, _, _ := strings.Cut(run, "-")
	switch {
	case !slices.ContainsFunc(o.events, func(event string) bool { return strings.HasSuffix(event, action) }), o.expires:
	case slices.Contains(o.cleanup, "succeeded"):
		if exists {
			s.breach("the hook %s succeeded, and was not cleaned up", o.key())
		}
	case !strings.HasPrefix(got.Annotations[marks.HookRun], run+"/"):
		s.breach("the hook %s did not run for %s", o.key(), run)
	default:
		s.verifyObject(o, got, exists)
	}
}

func (s *sequence) verifyHistory(c command, records []*release.Record, secrets []*corev1.Secret) {
	statuses := lo.Map(records, func(r *release.Record, _ int) release.Status { return r.Status })
	newest, _ := lo.Last(statuses)
	switch uninstall := c.wanted.number == 0; {
	case uninstall && len(records) == 0:
	case uninstall && (!slices.Contains(c.args, "--keep-history") || newest != release.Uninstalled):
		s.breach("the history after an uninstall is %v", statuses)
	case !uninstall && (newest != release.Deployed || s.versionOf(records[len(records)-1]).number != c.wanted.number):
		s.breach("the newest revision is not version %d, deployed: %v", c.wanted.number, statuses)
	case !uninstall && len(records) > s.historyLimit:
		s.breach("the history is %v, and its limit %d", statuses, s.historyLimit)
	case slices.ContainsFunc(statuses[:len(statuses)-1], func(old release.Status) bool {
		return old != release.Superseded && old != release.Failed && old != release.Uninstalled
	}):
		s.breach("an older revision is not settled: %v", statuses)
	}

	named := lo.FlatMap(secrets, func(head *corev1.Secret, _ int) []string { return recordsecret.ChunkNames(head) })
	for _, secret := range secrets {
		if strings.HasPrefix(secret.Name, "planrun.chunk.") && !slices.Contains(named, secret.Name) {
			s.breach("no record names the chunk %s", secret.Name)
		}
	}
}

// verifyLock wants the Lease free, and gone with the history.
func (s *sequence) verifyLock(history bool) {
	leases, err := s.cluster.Client.CoordinationV1().Leases(s.namespace).List(s.t.Context(), metav1.ListOptions{})
	s.must(err)
	for _, lease := range leases.Items {
		if holder := lo.FromPtr(lease.Spec.HolderIdentity); holder != "" || !history {
			s.breach("the Lease %s is left, held by %q", lease.Name, holder)
		}
	}
}

func (s *sequence) secrets() []*corev1.Secret {
	list, err := s.cluster.Client.CoreV1().Secrets(s.namespace).List(s.t.Context(), metav1.ListOptions{})
	s.must(err)
	return lo.ToSlicePtr(list.Items)
}

// records decodes the history, oldest first. Every record must be whole at any time.
func (s *sequence) records(secrets []*corev1.Secret) []*release.Record {
	var records []*release.Record
	for _, head := range secrets {
		if _, ok := recordsecret.Summarise(head); !ok {
			continue
		}
		if record, err := recordsecret.Unpack(head, secrets); err != nil {
			s.breach("%v", err)
		} else {
			records = append(records, record)
		}
	}
	slices.SortFunc(records, func(a, b *release.Record) int { return a.Revision - b.Revision })
	return records
}

func (s *sequence) versionOf(record *release.Record) version {
	resources, err := record.Resources()
	s.must(err)
	for _, r := range resources {
		if r.ID.Name == "version" {
			number, err := strconv.Atoi(r.Object.GetAnnotations()[editionMark])
			s.must(err)
			return s.versions[number-1]
		}
	}
	s.t.Fatalf("revision %d is of no version", record.Revision)
	return version{}
}

// objects lists all of the kinds that a release may have, but for records and the cluster's own.
func (s *sequence) objects(secrets []*corev1.Secret) map[string]live {
	ctx, all, client := s.t.Context(), metav1.ListOptions{}, s.cluster.Client
	found := map[string]live{}
	for _, o := range secrets {
		if o.Type == corev1.SecretTypeOpaque {
			found["Secret/"+o.Name] = live{ObjectMeta: o.ObjectMeta, keys: lo.Keys(o.Data)}
		}
	}
	configs, err := client.CoreV1().ConfigMaps(s.namespace).List(ctx, all)
	s.must(err)
	for _, o := range configs.Items {
		found["ConfigMap/"+o.Name] = live{ObjectMeta: o.ObjectMeta, keys: lo.Keys(o.Data)}
	}
	delete(found, "ConfigMap/kube-root-ca.crt")
	services, err := client.CoreV1().Services(s.namespace).List(ctx, all)
	s.must(err)
	for _, o := range services.Items {
		found["Service/"+o.Name] = live{ObjectMeta: o.ObjectMeta}
	}
	claims, err := client.CoreV1().PersistentVolumeClaims(s.namespace).List(ctx, all)
	s.must(err)
	for _, o := range claims.Items {
		found[claimKind+"/"+o.Name] = live{ObjectMeta: o.ObjectMeta}
	}
	deployments, err := client.AppsV1().Deployments(s.namespace).List(ctx, all)
	s.must(err)
	for _, o := range deployments.Items {
		found["Deployment/"+o.Name] = live{ObjectMeta: o.ObjectMeta, template: o.Spec.Template.Annotations[editionMark]}
	}
	jobs, err := client.BatchV1().Jobs(s.namespace).List(ctx, all)
	s.must(err)
	for _, o := range jobs.Items {
		found["Job/"+o.Name] = live{ObjectMeta: o.ObjectMeta, template: o.Spec.Template.Annotations[editionMark]}
	}
	return found
}
