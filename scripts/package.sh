# shellcheck shell=bash
# Task: package [KIND]   build the debian packages, the archive that runs anywhere, or both, in build/package/
set -euo pipefail
(($#)) || set -- debian archive
for kind in "$@"; do
    [[ $kind == debian || $kind == archive ]] || {
        echo "dev: package makes debian or archive, not '$kind'" >&2
        exit 2
    }
    bash "packaging/$kind.sh"
done
