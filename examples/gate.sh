#!/bin/sh
# Runs a command in two built checkouts, and fails if the second costs more. Usage: gate.sh BASE CHANGE COMMAND...
set -eu
base=$1 change=$2
shift 2
runs=$(mktemp -d)
echo "Recording into $runs" >&2
# In turns, so that a slow spell of the machine falls on both sides.
for run in $(seq "${RUNS:-5}"); do
  (cd "$base" && fleetflame record --output "$runs/base-$run.pb.gz" -- "$@") >&2 || exit 2
  (cd "$change" && fleetflame record --output "$runs/change-$run.pb.gz" -- "$@") >&2 || exit 2
done
fleetflame diff --base-file "$runs"/base-* --file "$runs"/change-* --fail-above "${LIMIT:-5}" --markdown
