# shellcheck shell=bash
# Task: soak [MINUTES]   stress the library at rate 1 and check its totals (default: 1 minute)
source scripts/common.sh
minutes=${1:-1}
if [[ ! $minutes =~ ^[1-9][0-9]*$ ]]; then
    echo "dev: soak takes a whole number of minutes, not '$minutes'" >&2
    exit 2
fi
need python3-pytest python3-pytest-timeout
build
SOAK_SECONDS=$((minutes * 60)) "$PYTHON" -m pytest -q -s tests/e2e/library/test_soak.py
