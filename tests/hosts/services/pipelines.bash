#!/bin/bash
# Pipelines, subshells, background jobs, traps and descriptors of its own.
set -euo pipefail
trap 'echo leaving' EXIT
trap 'echo got USR1' USR1
exec 3>log
declare -A squares
for ((i = 0; i < 2000; i++)); do
    squares[$i]=$((i * i))
done
printf -v padding '%*s' $((16 << 20)) ''
echo ready
read -r
for word in one two three; do
    (echo "$word" | tr '[:lower:]' '[:upper:]') >&3 &
    wait $!
done
kill -USR1 $$
diff <(printf '%s\n' "${!squares[@]}" | sort -n) <(seq 0 1999)
echo "$(wc -l <log) lines, ${squares[1999]}, ${#padding}"
cat log
