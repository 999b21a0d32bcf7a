// Package invariant watches a release from outside, and fails the test if a run
// breaks a promise. One line attaches it, after the namespace is made:
//
//	check := invariant.Watch(t, c, ns, "shop")
//
// That alone checks the history, hooks, and objects with Helm's keep mark, while
// the release's lock is held. The rest needs what only the test knows:
//
//	check.Through(p)     // a proxy, which sees who writes
//	check.Keep(claim)    // and check.Foreign(...)
//	run := check.Begin(invariant.Intent{Wanted: ids, After: after})
//	_, err := deployer.Apply(...)
//	run.End(invariant.OutcomeOf(err))
//
// It follows the cluster's etcd rather than a watch per kind. That gives every
// write of every kind in one order, the resourceVersions', with no gap when the API
// server restarts, and "up to now" has an exact meaning. It judges afterwards, by
// rules of its own: of the product it uses only the record's decoder, the names of
// marks, and [resource.ID].
//
// Where the facts allow an innocent reading it stays silent. What a test does to
// the cluster between runs is never judged; before it deletes something by hand
// during a run, or while a killed run's lock is still held, it calls [Checker.Excuse].
// A test in which others write at any time calls [Checker.AmongOthers] instead.
package invariant
