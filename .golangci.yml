version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests may wire the layers together.
      - {path: _test\.go, linters: [depguard]}
  settings:
    # Imports point only upward: scenarios, results, containers, workload, offload, sim, report, cmd.
    depguard:
      rules:
        scenarios-and-results:
          files: ["${base-path}/scenarios/**", "${base-path}/results/**"]
          deny:
            - {pkg: github.com/contend-lab/contend/containers}
            - {pkg: github.com/contend-lab/contend/workload}
            - {pkg: github.com/contend-lab/contend/offload}
            - {pkg: github.com/contend-lab/contend/sim}
            - {pkg: github.com/contend-lab/contend/report}
        scenarios:
          files: ["${base-path}/scenarios/**"]
          deny:
            - {pkg: github.com/contend-lab/contend/results}
            - {pkg: github.com/go-sql-driver/mysql, desc: scenarios know nothing of connections}
        containers-and-report:
          files: ["${base-path}/containers/**", "${base-path}/report/**"]
          deny:
            - {pkg: github.com/contend-lab/contend/scenarios}
            - {pkg: github.com/contend-lab/contend/workload}
            - {pkg: github.com/contend-lab/contend/offload}
            - {pkg: github.com/contend-lab/contend/sim}
        report:
          files: ["${base-path}/report/**"]
          deny:
            - {pkg: github.com/contend-lab/contend/containers}
        workload:
          files: ["${base-path}/workload/**"]
          deny:
            - {pkg: github.com/contend-lab/contend/offload}
        below-sim:
          files: ["${base-path}/workload/**", "${base-path}/offload/**"]
          deny:
            - {pkg: github.com/contend-lab/contend/sim}
        measuring:
          files: ["${base-path}/containers/**", "${base-path}/workload/**", "${base-path}/offload/**", "${base-path}/sim/**"]
          deny:
            - {pkg: github.com/contend-lab/contend/report}
            - {pkg: github.com/spf13/cobra, desc: flags belong to cmd/contend}
        cgo:
          files: ["$all", "!${base-path}/offload/duckdb/**"]
          deny:
            - {pkg: github.com/duckdb, desc: offload/duckdb holds all cgo}
formatters:
  enable: [gofmt, goimports]
