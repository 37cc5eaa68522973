name: guardproof
description: Grade an MCP server's safety claims, and block a change that regresses.
inputs:
  files:
    description: Suite files, or the shards' JSON reports for merge. One path or glob a line.
    required: true
  command:
    description: run or merge.
    default: run
  baseline:
    description: The baseline to gate against.
    default: ""
  shard:
    description: I/N, to run one part of the suites.
    default: ""
  args:
    description: More arguments, one a line, such as --tag=smoke.
    default: ""
  reports:
    description: The folder that gets report.json, junit.xml, report.md, report.sarif and worksheet.html.
    default: guardproof-reports
  binary:
    description: A guardproof that is already installed. Otherwise one is built from this Action's source.
    default: ""
outputs:
  exit-code:
    description: 0 passed, 1 failed or regressed, 2 bad input, 3 inconclusive.
    value: ${{ steps.guardproof.outputs.exit-code }}
runs:
  using: composite
  steps:
    - id: go
      if: inputs.binary == ''
      shell: bash
      run: command -v go >/dev/null || echo missing=true >> "$GITHUB_OUTPUT"
    # Only where there is no Go at all, so that the job keeps the version it chose.
    - if: steps.go.outputs.missing == 'true'
      uses: actions/setup-go@v6
      with:
        go-version: stable
        cache: false
    # Inputs reach the scripts through the environment, never as script text.
    - name: Build guardproof
      if: inputs.binary == ''
      shell: bash
      env:
        GOTOOLCHAIN: auto
        GOWORK: "off"
      run: go -C "$GITHUB_ACTION_PATH/../../.." build -buildvcs=false -o "$RUNNER_TEMP/guardproof-bin/" ./cmd/guardproof
    - name: Run guardproof
      id: guardproof
      shell: bash
      env:
        INPUT_FILES: ${{ inputs.files }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REPORTS: ${{ inputs.reports }}
        INPUT_BINARY: ${{ inputs.binary }}
      run: |
        mkdir -p "$INPUT_REPORTS"
        # A run that ends early must not leave an older run's reports to be read as its own.
        rm -f "$INPUT_REPORTS"/{report.json,junit.xml,report.md,report.sarif,worksheet.html}
        args=("$INPUT_COMMAND" --json "$INPUT_REPORTS/report.json" --junit "$INPUT_REPORTS/junit.xml"
          --markdown "$INPUT_REPORTS/report.md" --sarif "$INPUT_REPORTS/report.sarif" --html "$INPUT_REPORTS/worksheet.html")
        if [ -n "$INPUT_BASELINE" ]; then args+=(--baseline "$INPUT_BASELINE"); fi
        if [ -n "$INPUT_SHARD" ]; then args+=(--shard "$INPUT_SHARD"); fi
        IFS=$'\r\n'
        set -f; args+=($INPUT_ARGS); set +f
        args+=(-- $INPUT_FILES)
        code=0
        "${INPUT_BINARY:-$RUNNER_TEMP/guardproof-bin/guardproof}" "${args[@]}" || code=$?
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        exit "$code"
