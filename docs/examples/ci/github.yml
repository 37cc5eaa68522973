# Gates every pull request. It expects a checkout of guardproof at tools/guardproof, as a submodule.
name: guardproof
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      # These two are for the SARIF upload alone.
      actions: read
      security-events: write
    steps:
      - uses: actions/checkout@v6
        with:
          submodules: true
          persist-credentials: false
      - uses: ./tools/guardproof/.github/actions/guardproof
        with:
          files: suites/*.yaml
          baseline: suites/baseline.json
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: guardproof
          path: guardproof-reports
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('guardproof-reports/report.sarif') != '' }}
        # A repository with no code scanning refuses the upload, which must not fail the gate.
        continue-on-error: true
        with:
          sarif_file: guardproof-reports/report.sarif
