# Every target installs or builds what it needs. docs/testing.md has the details.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
PACKAGES ?= ./...
TESTFLAGS ?=
PAIRS ?= $(if $(SEED),1,5000)
SEQUENCES ?= $(if $(SEED),1,500)

CLUSTER := hack/testbed/cluster
MODULES := $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path '*/testdata/*' | sort))
EXAMPLE_MODULES := $(filter ./examples/%,$(MODULES))
# Without the GORACE setting each test binary, and each command of a testscript, idles for a second.
TEST_ENV := PLANRUN_TEST_BINARY="$(CURDIR)/bin/planrun" GORACE=atexit_sleep_ms=0
# These libraries share nothing between goroutines, and their inner loops are twenty times slower when instrumented.
UNRACED := compress/... image/... golang.org/x/image/... go.yaml.in/... regexp/...
GO_TEST := go test -race $(foreach pattern,$(UNRACED),-gcflags=$(pattern)=-race=false) -count=1 -timeout 20m $(TESTFLAGS)

.PHONY: help build demo test test-short test-real test-controllers soak soak-mutants changes bench vet lint api api-check dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-11s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/planrun
	go build -ldflags '-X main.version=$(VERSION)' -o bin/planrun ./cmd/planrun

demo: build ## Deploy the example shop, a broken upgrade and a stack, on a throw-away cluster
	@hack/demo

test: build ## Unit and integration tests, with the race detector (PACKAGES, TESTFLAGS)
	$(TEST_ENV) $(CLUSTER) run sim $(MAKE) --no-print-directory go-test

.PHONY: go-test
go-test:
	@status=0; $(GO_TEST) $(PACKAGES) || status=1; \
	for module in $(if $(filter ./...,$(PACKAGES)),$(EXAMPLE_MODULES)); do \
		(cd $$module && $(GO_TEST) ./...) || status=1; \
	done; exit $$status

test-short: ## Only the tests that need no cluster
	go test -short $(TESTFLAGS) $(PACKAGES)

# The real node's network has no way out, so the modules are fetched first.
test-real: build ## Tests on a real kubelet and containerd (Linux, root)
	go list -tags realnode -deps -test ./test/realnode/... >/dev/null
	$(TEST_ENV) $(CLUSTER) run real $(GO_TEST) -tags realnode ./test/realnode/...

test-controllers: ## Tests against Flagger and Argo Rollouts, which are built on first use
	hack/testbed/controller flagger
	hack/testbed/controller argo-rollouts
	go test -count=1 -timeout 20m -tags controllers -run TestController $(TESTFLAGS) ./test/tracking

# The soak is bound by processor time, and GOGC trades memory for it in the cluster's programs.
soak: build ## 500 random release histories under faults (SEQUENCES; SEED=n replays one)
	$(TEST_ENV) GOGC=400 PLANRUN_SOAK_SEQUENCES=$(SEQUENCES) $(if $(SEED),PLANRUN_SOAK_SEED=$(SEED)) \
		$(CLUSTER) run sim go test -count=1 -timeout 0 -v -run TestSoak $(TESTFLAGS) ./test/soak

soak-mutants: build ## Break planrun on purpose, and see that the soak notices
	$(TEST_ENV) PLANRUN_SOAK_MUTANTS=1 $(CLUSTER) run sim go test -count=1 -v -run TestMutants $(TESTFLAGS) ./test/soak

changes: ## 5,000 random pairs of manifests, each compared with a fresh install (PAIRS; SEED=n starts there)
	GOGC=400 PLANRUN_CHANGES_PAIRS=$(PAIRS) PLANRUN_CHANGES_SEED=$(SEED) \
		$(CLUSTER) run sim go test -count=1 -timeout 0 -run TestPairs $(TESTFLAGS) ./test/changes

bench: build ## Time planrun beside its peers (WORKLOADS, TOOLS, RUNS)
	GOBIN="$(CURDIR)/bin" go install -C hack/bench/peers ./...
	go build -o bin/bench ./hack/bench
	bin/bench -workloads '$(WORKLOADS)' -tools '$(TOOLS)' -runs $(or $(RUNS),3)
	$(if $(WORKLOADS),,go test ./test/economy -run '^$$' -bench . -benchtime 1x)

vet: ## go vet, on every module and build tag
	@for module in $(MODULES); do echo "go vet $$module"; go vet -C $$module -tags realnode,controllers ./... || exit; done

lint: ## golangci-lint, on every module and build tag
	@hack/lint $(MODULES)

api: ## List the Go names that the docs promise (BREAK=1 to accept an incompatible change)
	go run ./hack/api -write $(if $(BREAK),-break)

api-check: ## Fail if a promised Go name has changed, or is not listed
	go run ./hack/api

dist: ## Static archives with checksums in dist/ (PLATFORMS, VERSION)
	@hack/dist '$(VERSION)' $(PLATFORMS)

clean: ## Remove bin/ and dist/
	rm -rf bin dist
