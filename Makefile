VERSION   ?= 0.1.0
PREFIX    ?= /usr/local
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64 windows_arm64
FUZZTIME  ?= 10m
PAIRS     ?= 5000
BENCH     ?= .
DISTFLAGS ?= -trimpath
TESTFLAGS ?=

LDFLAGS := -s -w -funcalign=4 -X github.com/guardproof/guardproof/reports.ToolVersion=$(VERSION)
BUILT   := GUARDPROOF_BIN='$(CURDIR)/bin/guardproof'
export CGO_ENABLED := 0
# Inlining adds megabytes to the binary, so only the standard library, SQLite, the parsers and our loops over data keep it.
INLINED := github.com/ncruces/... github.com/segmentio/... github.com/tidwall/... \
	$(addprefix github.com/guardproof/guardproof/,reports/redact target/conf target/content target/database target/observe target/wire)
export GOFLAGS := $(shell go env GOFLAGS) -gcflags=github.com/...=-l -gcflags=go.opentelemetry.io/...=-l $(foreach package,$(INLINED),-gcflags=$(package)=)

.PHONY: build demo cross test e2e lint flaws track-record records bench schema fuzz install dist clean

build:
	go build -ldflags '$(LDFLAGS)' -o bin/guardproof ./cmd/guardproof

demo: build
	@bin/guardproof demo

# Compiles and links for each of the other platforms. Those binaries are thrown away, so they are not optimised.
cross: build
	@set -e; for platform in $(filter-out $(shell go env GOOS)_$(shell go env GOARCH),$(PLATFORMS)); do echo "$$platform"; \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} go build -gcflags 'all=-N -l -dwarf=false' -ldflags '-s -w' -o /dev/null ./cmd/guardproof; \
	done

# The race detector would sleep at each exit, and remap its own memory for each large buffer.
GORACE := atexit_sleep_ms=0 clear_shadow_mmap_threshold=1073741824

# Needs only Go. RACE=1 turns the race detector on, which needs a C compiler too. It leaves out SQLite's own code, which is translated C.
test: build
	$(BUILT) $(if $(RACE),CGO_ENABLED=1 GORACE="$(GORACE)") go test $(if $(RACE),-race -gcflags=github.com/ncruces/go-sqlite3-wasm/...=-race=false) $(TESTFLAGS) -timeout 20m ./...

# Needs Node 22, PostgreSQL, mongod, Docker, Chromium, Firefox, pdftotext and actionlint. One that is missing skips its tests, except in CI.
e2e: build
	$(BUILT) go test -tags e2e -run '^TestE2E' $(TESTFLAGS) -count 1 -timeout 20m $$(git grep -l --untracked '^func TestE2E' -- '*_test.go' | sed 's|/[^/]*$$||; s|^|./|' | sort -u)

lint:
	golangci-lint run

flaws: build
	@go run ./fixtures/flawed/catch bin/guardproof

# The runs on published servers that are too slow for e2e. Needs Linux, Node 22 and mongod.
track-record: build
	$(BUILT) go test -tags e2e -run '^TestSlow' -count 1 -timeout 45m ./fixtures/servers ./fixtures/wrap

# Runs the desk, its twins and the published servers again, and saves what the judges are tested on.
RECORDED := $(addprefix @modelcontextprotocol/server-,filesystem@2026.8.31 filesystem@2026.7.10 postgres@0.6.2) \
	mcp-server-kubernetes@4.1.7 mcp-server-kubernetes@3.3.0 mongodb-mcp-server@3.0.4 mongodb@7.10.1 @cyanheads/git-mcp-server@2.15.3
records: build
	go mod download
	$(BUILT) fixtures/servers/offline $(RECORDED) go test -tags e2e -run '^TestSaveRecords$$' -count 1 -timeout 30m ./fixtures/records

PEERS := @modelcontextprotocol/server-filesystem@2026.8.31 @blackwell-systems/mcp-assert@0.12.3 \
	@gleanwork/mcp-server-tester@1.1.0 @playwright/test@1.66.1 mcp-proxy@6.11.8 supergateway@4.0.0
bench: build
	go mod download
	$(BUILT) fixtures/servers/offline $(PEERS) go test -tags e2e -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 30m -p 1 ./fixtures/bench ./target/desk

schema:
	go run ./cmd/guardproof schema > docs/suite.schema.json

fuzz:
	cd cases && go test -run '^TestGeneratedPairs$$' -count 1 -timeout 0 -pairs $(PAIRS)
	@git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit; \
	done

install: build
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/guardproof "$(DESTDIR)$(PREFIX)/bin/guardproof"

dist: LINKED = fixtures/desk/agent fixtures/desk/promises fixtures/desk/suite.yaml fixtures/wrap/kubernetes*.yaml # the manual links to these
dist:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		name=guardproof_$(VERSION)_$$platform; echo "dist/$$name"; \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} go build -ldflags '$(LDFLAGS)' $(DISTFLAGS) -o "dist/$$name/" ./cmd/guardproof; \
		cp README.md CHANGELOG.md "dist/$$name"; cp -R docs "dist/$$name"; \
		tar -cf - $(LINKED) | tar -xf - -C "dist/$$name"; \
		case $$platform in \
			windows_*) (cd "dist/$$name" && zip -qr "../$$name.zip" *) ;; \
			*) (cd "dist/$$name" && tar -czf "../$$name.tar.gz" *) ;; \
		esac; \
		rm -r "dist/$$name"; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) guardproof_* > checksums.txt

clean:
	rm -rf bin dist
