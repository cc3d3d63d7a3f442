#!/bin/sh
# Measures, over 10 real runs, how often "contend compare" fails an unchanged
# scenario (each twin is the base in turn), a slowdown and a dropped index.
set -u
contend=${CONTEND:-bin/contend}
out=${1:-contend-results/gate-rates}
mkdir -p "$out"

for run in $(seq 10); do
	"$contend" run "$(dirname "$0")/gate-rates.yaml" --out "$out/$run" >"$out/$run.log" 2>&1
	for pair in base:unchanged unchanged:base base:slower base:no-index; do
		"$contend" compare "$out/$run" --base "${pair%:*}" --candidate "${pair#*:}" >>"$out/$run.log" 2>&1
		echo "$pair exit $?"
	done
done | tee "$out/verdicts" | sort | uniq -c
