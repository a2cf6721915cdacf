#!/bin/bash
# The CI gate with only curl and jq: check-with-curl.sh BASELINE_CONFIG NEW_CONFIG CLUSTER_FILE
# Reads TRAINCAST_SERVER and TRAINCAST_TOKEN. Exits 0 passed, 1 failed or not assessed, 2 bad input, 3 unavailable.
set -eu
answer=$(mktemp)
trap 'rm -f "$answer"' EXIT

# Leaves the answer in $answer. The token goes through standard input, so that no process list shows it.
api() {
    local path=$1 status
    shift
    status=$(echo "${TRAINCAST_TOKEN:+Authorization: Bearer $TRAINCAST_TOKEN}" |
        curl -sS --retry 3 --retry-connrefused -H @- -o "$answer" -w '%{http_code}' "$@" "$TRAINCAST_SERVER/api/v1$path") || exit 3
    case $status in
        2??) ;;
        413 | 422) cat "$answer" >&2; exit 2 ;;
        *) cat "$answer" >&2; exit 3 ;;
    esac
}
upload() {
    [ -r "$2" ] || { echo "cannot read $2" >&2; exit 2; }
    api "/uploads?role=$1" -F "file=@\"$2\""
    jq -r .id "$answer"
}

old=$(upload workload "$1")
new=$(upload workload "$2")
cluster=$(upload cluster "$3")
study=$(jq -n --arg old "$old" --arg new "$new" --arg cluster "$cluster" '
    def side($id): {workload: {upload: $id}, cluster: {upload: $cluster}};
    {study: {kind: "check", baseline: side($old), scenario: side($new), max_slowdown: 0.03}}')
api /studies -H 'Content-Type: application/json' -H "Idempotency-Key: $(date +%s)-$$-$RANDOM$RANDOM" -d "$study"
job=$(jq -r .id "$answer")

for _ in {1..10}; do
    api "/jobs/$job?wait=60"
    case $(jq -r .status "$answer") in
        queued | running) ;;
        succeeded)
            ok=$(jq .report.ok "$answer")
            api "/jobs/$job/download?format=markdown"
            cat "$answer"
            [ "$ok" = true ] && exit 0 || exit 1 ;;
        *)
            jq .error "$answer" >&2
            # An error that names a file or a field is the input's.
            jq -e '.error.file or .error.field' "$answer" > /dev/null && exit 2 || exit 3 ;;
    esac
done
echo "job $job did not end in 10 minutes" >&2
exit 3
