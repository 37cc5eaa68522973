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
      security-events: write # for the SARIF upload alone
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
          persist-credentials: false
      - uses: ./tools/guardproof/.github/actions/guardproof
        with:
          files: suites/*.yaml
          baseline: suites/baseline.json
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: guardproof
          path: guardproof-reports
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() && hashFiles('guardproof-reports/report.sarif') != '' }}
        with:
          sarif_file: guardproof-reports/report.sarif
