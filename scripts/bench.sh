# shellcheck shell=bash
# Task: bench [ARGS]     measure heaptally beside its peers; --help lists the sections
source scripts/common.sh
need g++ python3 time valgrind golang-go libjemalloc2 libgoogle-perftools4 heaptrack redis-server \
    redis-tools sqlite3 chromium chromium-driver python3-selenium clang flex
build >&2
PYTHONPATH=tests/support exec "$PYTHON" tests/bench/main.py "$@"
