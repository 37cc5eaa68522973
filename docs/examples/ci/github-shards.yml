# Splits the suites over three machines. Make "gate" the required check.
# It expects a checkout of guardproof at tools/guardproof, as a submodule.
name: guardproof
on: pull_request
permissions:
  contents: read
jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v6
        with:
          submodules: true
          persist-credentials: false
      - uses: ./tools/guardproof/.github/actions/guardproof
        with:
          files: suites/*.yaml
          baseline: suites/baseline.json
          shard: ${{ matrix.shard }}/3
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: guardproof-reports/report.json
          overwrite: true
  gate:
    needs: shard
    # GitHub counts a skipped job as a pass, so this one runs whatever became of the shards.
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          submodules: true
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - uses: ./tools/guardproof/.github/actions/guardproof
        with:
          command: merge
          files: shards/*/report.json
          baseline: suites/baseline.json
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: guardproof
          path: guardproof-reports
