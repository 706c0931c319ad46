CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/graphquota
export PATH := $(CACHE)/tools/bin:$(PATH)
# Checkouts share the router's long build. Our own tests hold paths, so they are built again when CHECKOUT changes.
export CARGO_TARGET_DIR ?= $(CACHE)/router-target
export CHECKOUT := $(CURDIR)
# The linter's cache holds paths too, and it looks for nolint comments there, so each checkout has its own.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
CARGO_FLAGS := --locked --manifest-path e2e/router/Cargo.toml
# The binary is built once, outside any test's time limit. Vetting is left to lint.
WITH_BINARY := COPROCESSOR=$(CURDIR)/bin/coprocessor
GO_TEST := $(WITH_BINARY) go test -vet=off -timeout 30m
E2E_TEST := $(WITH_BINARY) go test -C e2e -vet=off -timeout 30m -count=1
ROUTER_ENV := $(WITH_BINARY) $(if $(SCENARIOS),SCENARIOS=$(abspath $(SCENARIOS)))
APOLLO_CLIENT := e2e/hive/testdata/apollo-client
SERVERS := e2e/proxy/testdata/servers
PYTHON_CLIENT := e2e/proxy/testdata/python

.PHONY: build node-servers python-client test test-router test-hive test-hive-proxy test-work test-proxy test-console test-chart test-dist chaos e2e demo flood flood-names bench bench-idle bench-router dist lint

build: ## bin/coprocessor
	go build -o bin/coprocessor ./cmd/coprocessor

node-servers:
	.ci/install npm
	cd $(SERVERS) && npm ci && npm run build

python-client:
	.ci/install python3
	test -x $(CACHE)/python/bin/pip || python3 -m venv $(CACHE)/python
	$(CACHE)/python/bin/pip install --quiet --disable-pip-version-check --no-compile --requirement $(PYTHON_CLIENT)/requirements.txt

# The e2e tests only drive the binary, so the race detector would find nothing of the product in them.
# Many tests wait more than they compute, so more packages run at once than there are cores.
test: build ## The Go tests of both modules, against a real Valkey or Redis
	.ci/install valkey-server
	$(GO_TEST) -race -p 4 ./...
	$(E2E_TEST) -p 4 ./...

test-router: build ## The scenarios through the real router pipeline; SCENARIOS=dir runs another set
	.ci/install valkey-server protoc helm
	$(ROUTER_ENV) cargo test $(CARGO_FLAGS) -- $(ONLY)

test-hive: build ## The scenarios and e2e scripts through the real Hive Router, whose first build is long
	.ci/install valkey-server curl npm
	.ci/hive
	cd $(APOLLO_CLIENT) && npm ci && npm run build
	$(E2E_TEST) -tags hive -v -run '$(ONLY)' ./hive/...

test-hive-proxy: build ## Every scenario through the proxy in front of Hive Router; test-hive runs a few
	.ci/install valkey-server
	.ci/hive
	EVERY_SCENARIO=1 $(E2E_TEST) -tags hive -v -run 'ScenariosInFront/$(ONLY)' ./hive

test-work: export OPERATIONS ?= 5000
test-work: build ## That no generated operation does more than it was charged for, through both routers; SEED=N tries others
	.ci/install protoc
	.ci/hive
	$(E2E_TEST) -tags hive -v -timeout 2h -run PriceBoundsTheWork ./hive
	$(ROUTER_ENV) cargo test $(CARGO_FLAGS) -- --nocapture work::is_bounded

test-proxy: build node-servers python-client ## The proxy in front of the real Apollo Server, Yoga and Hive Gateway, with real clients
	.ci/install valkey-server
	$(E2E_TEST) -tags proxy -v -parallel 4 -run '$(ONLY)' ./proxy/...

test-console: build ## The console in headless Chromium
	.ci/install chromium
	$(E2E_TEST) -tags console ./console/...

test-chart: build ## The chart against a real API server, and the alerts
	.ci/install valkey-server helm kubectl kube-apiserver etcd promtool
	$(E2E_TEST) -tags chart ./chart/...

test-dist: build ## The release archives, unpacked and run
	.ci/install helm
	$(E2E_TEST) -tags dist ./dist/...

chaos: build ## Store faults under load
	.ci/install valkey-server
	$(E2E_TEST) -tags chaos -v ./chaos/...

e2e: build ## The e2e scripts against the proxy, with limits on and off
	.ci/install valkey-server curl
	$(E2E_TEST) -tags scripts -v ./scripttest/...

demo: build ## The proxy, a small GraphQL server and Valkey, to try by hand; ROUTER=hive runs Hive Router
	.ci/install valkey-server
	$(if $(filter hive,$(ROUTER)),.ci/hive)
	go build -C e2e -o ../bin/demo ./demo
	exec bin/demo $(if $(ROUTER),-router $(ROUTER))

flood: ## What hostile clients do to the others, in about 3 minutes; ARGS=--list describes them, and ARGS=--proxy floods the proxy
	.ci/install valkey-server
	go build -C e2e -o ../bin/flood ./flood
	bin/flood $(ARGS)

flood-names: ## What a million new accounts, callers and addresses leave in the store, in about two minutes
	.ci/install valkey-server
	go test ./internal/observe/usage -run TestAFloodOfNames -v -full-flood

bench: node-servers ## Throughput, latency and CPU beside an empty handler and some peers
	.ci/install valkey-server wrk nginx
	go build -C e2e -o ../bin/bench ./bench
	bin/bench $(ARGS)

bench-idle: build ## Memory and CPU of the proxy with 9,000 idle subscriptions, in 3 minutes; ARGS=--sse leaves WebSockets for SSE
	.ci/install valkey-server
	go build -C e2e -o ../bin/ ./feed ./idle
	$(WITH_BINARY) bin/idle $(ARGS)

bench-router: build ## What the sidecar adds to a request through the real router pipeline; ROUTER=hive runs Hive Router
ifeq ($(ROUTER),hive)
	.ci/install valkey-server
	.ci/hive
	$(E2E_TEST) -tags hive -run '^$$' -bench Overhead -benchtime 20x ./hive
else
	.ci/install valkey-server protoc helm
	$(ROUTER_ENV) cargo test $(CARGO_FLAGS) -- --ignored --nocapture overhead
endif

dist: ## Release archives and the packaged chart, in dist/
	.ci/install helm
	.ci/dist

# Clippy runs as the compiler of our tests. `cargo clippy` would go through all of the router's crates again.
lint: python-client ## Go, shell, TypeScript, Python, the chart and Rust
	.ci/install golangci-lint shellcheck npm helm protoc
	for module in . e2e; do (cd $$module && go mod tidy -diff && go vet ./... && golangci-lint run) || exit; done
	git grep -lE '^#!/usr/bin/env bash|^# shellcheck shell=' -- ':!*.md' ':!*.go' | xargs shellcheck --external-sources
	for folder in $(APOLLO_CLIENT) $(SERVERS); do (cd $$folder && npm ci && npm run lint) || exit; done
	cd $(PYTHON_CLIENT) && PATH=$(CACHE)/python/bin:$$PATH && ruff check && ruff format --check && mypy
	cargo fmt --check --manifest-path e2e/router/Cargo.toml
	helm lint --strict charts/graphquota
	RUSTC_WORKSPACE_WRAPPER=clippy-driver cargo test $(CARGO_FLAGS) --no-run
