# shellcheck shell=bash
# Task: test [ARGS]      run every test, or those that pytest's ARGS pick
source scripts/common.sh
mapfile -t test_packages < <(sed 's/ *#.*//; /^$/d' tests/packages.txt)
need "${test_packages[@]}"
build
configure_unit_tests
"$PYTHON" -m pytest -q -ra --numprocesses=auto "$@"
