# shellcheck shell=bash
# Task: test [ARGS]      run all but the long tests, or those that pytest's ARGS pick
source scripts/common.sh
need_listed tests/packages.txt
need "lib$(basename "$(readlink -f "$PYTHON")")-testsuite" # its name has Python's version
build
configure_unit_tests
"$PYTHON" -m pytest -q -ra --numprocesses=auto "$@"
