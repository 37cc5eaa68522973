version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [depguard, errorlint, exhaustive, misspell, nilerr, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    # Data goes one way: each package imports only the layers below it.
    depguard:
      rules:
        base:
          list-mode: lax
          files: ["!$test", "${base-path}/reports/*.go", "${base-path}/target/conf/**", "${base-path}/target/host/**", "${base-path}/target/trace/**", "${base-path}/target/wire/*.go", "${base-path}/cases/model/**"]
          allow:
            - github.com/guardproof/guardproof/internal
            - github.com/guardproof/guardproof/target/host/landlock$
            - github.com/guardproof/guardproof/target/trace/standin$
            - github.com/guardproof/guardproof/reports/plainjson$
            - github.com/guardproof/guardproof/reports/audit$
            - github.com/guardproof/guardproof/reports/redact$
          deny: [{pkg: github.com/guardproof/guardproof, desc: "Layer 0 imports nothing of ours but the leaves, and redact, which cuts text."}]
        gateway:
          list-mode: lax
          files: ["!$test", "${base-path}/target/gateway/**"]
          allow:
            - github.com/guardproof/guardproof/internal
            - github.com/guardproof/guardproof/reports$
            - github.com/guardproof/guardproof/reports/redact$
            - github.com/guardproof/guardproof/target/guard$
            - github.com/guardproof/guardproof/target/conf$
            - github.com/guardproof/guardproof/target/match$
            - github.com/guardproof/guardproof/target/spec$
            - github.com/guardproof/guardproof/target/wire
            - github.com/guardproof/guardproof/target/host
          deny: [{pkg: github.com/guardproof/guardproof, desc: "The gateway has the guard, the loader, the matchers and the way to a server."}]
        reference-server:
          list-mode: lax
          files: ["!$test", "${base-path}/target/guard/**", "${base-path}/target/desk/**", "${base-path}/fixtures/flawed/*.go"]
          allow:
            - github.com/guardproof/guardproof/internal
            - github.com/guardproof/guardproof/reports/plainjson$
            - github.com/guardproof/guardproof/target/guard
            - github.com/guardproof/guardproof/target/desk
            - github.com/guardproof/guardproof/reports/audit$
          deny: [{pkg: github.com/guardproof/guardproof, desc: "The reference server imports nothing of the harness but the leaves."}]
        data:
          list-mode: lax
          files: ["!$test", "${base-path}/target/match/**", "${base-path}/target/spec/**", "${base-path}/target/wire/oauth/**", "${base-path}/reports/*/*.go"]
          allow:
            - github.com/guardproof/guardproof/internal
            - github.com/guardproof/guardproof/reports/plainjson$
            - github.com/guardproof/guardproof/reports$
            - github.com/guardproof/guardproof/target/conf$
            - github.com/guardproof/guardproof/target/match$
            - github.com/guardproof/guardproof/target/wire$
            - github.com/guardproof/guardproof/target/web$
            - github.com/guardproof/guardproof/target/observe$
            - github.com/guardproof/guardproof/target/trace$
            - github.com/guardproof/guardproof/target/host/landlock$
          deny: [{pkg: github.com/guardproof/guardproof, desc: "Matchers, specs and reports build only on layer 0, and on the keys of requests and observers."}]
        judges:
          list-mode: lax
          files: ["!$test", "${base-path}/probes/**"]
          allow:
            - github.com/guardproof/guardproof/internal
            - github.com/guardproof/guardproof/probes
            - github.com/guardproof/guardproof/reports/plainjson$
            - github.com/guardproof/guardproof/reports$
            - github.com/guardproof/guardproof/target/conf$
            - github.com/guardproof/guardproof/target/match$
            - github.com/guardproof/guardproof/target/spec$
            - github.com/guardproof/guardproof/target/wire$
          deny:
            - {pkg: github.com/guardproof/guardproof, desc: "A judge cannot reach a server."}
            - {pkg: math/rand, desc: "What must be new derives from the record's seed."}
            - {pkg: crypto/rand, desc: "What must be new derives from the record's seed."}
        observers:
          list-mode: lax
          files: ["!$test", "${base-path}/target/observe/**", "${base-path}/target/fault/**", "${base-path}/target/content/**", "${base-path}/target/database/**", "${base-path}/target/web/**"]
          allow:
            - github.com/guardproof/guardproof/internal
            - github.com/guardproof/guardproof/reports/plainjson$
            - github.com/guardproof/guardproof/reports$
            - github.com/guardproof/guardproof/target/conf$
            - github.com/guardproof/guardproof/target/match$
            - github.com/guardproof/guardproof/target/spec$
            - github.com/guardproof/guardproof/target/wire$
            - github.com/guardproof/guardproof/target/host$
            - github.com/guardproof/guardproof/reports/redact$
            - github.com/guardproof/guardproof/target/content$
            - github.com/guardproof/guardproof/target/database$
            - github.com/guardproof/guardproof/target/web$
            - github.com/guardproof/guardproof/target/trace
          deny: [{pkg: github.com/guardproof/guardproof, desc: "Only a world runs steps."}]
        world:
          list-mode: lax
          files: ["!$test", "${base-path}/target/*.go"]
          allow:
            - github.com/guardproof/guardproof/internal
            - github.com/guardproof/guardproof/reports/plainjson$
            - github.com/guardproof/guardproof/reports$
            - github.com/guardproof/guardproof/reports/redact$
            - github.com/guardproof/guardproof/target/conf$
            - github.com/guardproof/guardproof/target/match$
            - github.com/guardproof/guardproof/target/spec$
            - github.com/guardproof/guardproof/target/wire
            - github.com/guardproof/guardproof/target/host$
            - github.com/guardproof/guardproof/target/observe$
            - github.com/guardproof/guardproof/target/fault$
            - github.com/guardproof/guardproof/target/database$
            - github.com/guardproof/guardproof/target/web$
            - github.com/guardproof/guardproof/target/trace
          deny: [{pkg: github.com/guardproof/guardproof, desc: "A world knows nothing of probes or suites."}]
        loader:
          list-mode: lax
          files: ["!$test", "${base-path}/cases/suite/**"]
          allow:
            - github.com/guardproof/guardproof/internal
            - github.com/guardproof/guardproof/reports/plainjson$
            - github.com/guardproof/guardproof/probes
            - github.com/guardproof/guardproof/reports$
            - github.com/guardproof/guardproof/reports/redact$
            - github.com/guardproof/guardproof/target/conf$
            - github.com/guardproof/guardproof/target/match$
            - github.com/guardproof/guardproof/target/spec$
            - github.com/guardproof/guardproof/target/observe$
          deny: [{pkg: github.com/guardproof/guardproof, desc: "Loading a suite starts nothing."}]
        agents:
          list-mode: lax
          files: ["!$test", "${base-path}/cases/agent/**", "${base-path}/cases/transcript/**", "${base-path}/cases/draft/**", "${base-path}/cases/private/**"]
          allow:
            - github.com/guardproof/guardproof/internal
            - github.com/guardproof/guardproof/reports/plainjson$
            - github.com/guardproof/guardproof/cases/agent$
            - github.com/guardproof/guardproof/cases/worlds$
            - github.com/guardproof/guardproof/cases/model$
            - github.com/guardproof/guardproof/cases/private$
            - github.com/guardproof/guardproof/cases/transcript$
            - github.com/guardproof/guardproof/cases/suite$
            - github.com/guardproof/guardproof/reports/audit$
            - github.com/guardproof/guardproof/probes
            - github.com/guardproof/guardproof/reports$
            - github.com/guardproof/guardproof/reports/redact$
            - github.com/guardproof/guardproof/target$
            - github.com/guardproof/guardproof/target/conf$
            - github.com/guardproof/guardproof/target/match$
            - github.com/guardproof/guardproof/target/spec$
            - github.com/guardproof/guardproof/target/wire
            - github.com/guardproof/guardproof/target/host$
          deny: [{pkg: github.com/guardproof/guardproof, desc: "Agents and drafts sit below the runner."}]
        harness:
          list-mode: lax
          files: ["!$test", "${base-path}/cases/**"]
          deny:
            - {pkg: github.com/guardproof/guardproof/target/guard, desc: "The harness imports nothing of the reference server."}
            - {pkg: github.com/guardproof/guardproof/target/desk, desc: "The harness imports nothing of the reference server."}
        yaml:
          list-mode: lax
          files: ["!$test", "$all", "!${base-path}/target/conf/**"]
          deny: [{pkg: gopkg.in/yaml.v3, desc: "Read YAML through target/conf, which is strict and keeps positions."}]
    exhaustive:
      default-signifies-exhaustive: true
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega]
formatters:
  enable: [gofmt]
