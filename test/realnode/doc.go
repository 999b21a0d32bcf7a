// Package realnode checks failures and logs on a real kubelet and container
// runtime. Its tests have the build tag realnode; make test-real runs them.
package realnode
