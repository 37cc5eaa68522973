version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [errorlint, exhaustive, misspell, nilerr, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega]
formatters:
  enable: [gofmt]
