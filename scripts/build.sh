# shellcheck shell=bash
# Task: build            build the library and the command in build/ (the default)
source scripts/common.sh
build
