#!/bin/sh
# Measures how often "contend compare" fails an unchanged scenario (20 real
# runs) and catches a slowdown and a dropped index (10 each). Takes a quarter of an hour.
set -u
contend=${CONTEND:-bin/contend}
out=${1:-contend-results/gate-rates}
mkdir -p "$out"

for run in $(seq 20); do
	candidates=unchanged
	[ "$run" -gt 10 ] || candidates=unchanged,slower,no-index
	"$contend" run "$(dirname "$0")/gate-rates.yaml" --variant "base,$candidates" --out "$out/$run" >"$out/$run.log" 2>&1
	for candidate in $(echo "$candidates" | tr , ' '); do
		"$contend" compare "$out/$run" --base base --candidate "$candidate" >>"$out/$run.log" 2>&1
		echo "$candidate: exit $?"
	done
done | tee "$out/verdicts" | sort | uniq -c
