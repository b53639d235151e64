# shellcheck shell=bash
# Task: test-arm [ARGS]  cross-build for aarch64, and test the library under qemu-user
source scripts/common.sh
source scripts/arm.bash
need python3-pytest{,-xdist,-timeout}
cross_build

# Two tests are left out for qemu's sake: it has a thread of its own, and aborts when a forked child
# starts one.
(($#)) || set -- tests/e2e/test_unit.py tests/e2e/library/test_{shim,stacks,dumps,api}.py \
    -k 'not thread_only_when_needed and not periodic_callbacks'
EMULATED_FOLDER=$folder "$PYTHON" -m pytest -q -ra --numprocesses=auto "$@"
