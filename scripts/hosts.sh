# shellcheck shell=bash
# Task: hosts [ARGS]     run other people's programs and test suites under heaptally, long ones too
source scripts/common.sh
need_listed tests/suites/packages.txt
exec bash scripts/test.sh -o testpaths=tests/suites -m '' "$@"
