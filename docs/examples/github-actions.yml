# Fails a pull request that slows the scenario in perf/scenario.yaml.
# Copy it to .github/workflows/contend.yml.
name: contend

on:
  pull_request:
    paths: ["perf/**"]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/checkout@v5
        with:
          path: candidate
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      # Pin a version, so that the instrument does not change under you.
      - run: go install github.com/contend-lab/contend/cmd/contend@latest

      - name: Measure both versions, interleaved
        run: contend run base/perf/scenario.yaml candidate/perf/scenario.yaml --trials 7 --out out

      - name: Judge
        # Naming the shell turns on pipefail, so that tee does not hide the exit code.
        shell: bash
        run: contend compare out --format markdown --junit out/junit.xml | tee -a "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: contend
          path: out
