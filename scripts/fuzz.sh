# shellcheck shell=bash
# Task: fuzz [TARGET] [MINUTES]  fuzz one parser of tests/fuzz, or all, for 10 minutes each
source scripts/common.sh

target=all minutes=10
for argument in "$@"; do
    if [[ $argument =~ ^[0-9]+$ ]]; then minutes=$((10#$argument)); else target=$argument; fi
done
mapfile -t targets < <(basename -s .c tests/fuzz/*.c)
if [[ $target != all ]]; then
    [[ -f tests/fuzz/$target.c ]] || {
        echo "dev: no fuzz target '$target'; there are: ${targets[*]}" >&2
        exit 2
    }
    targets=("$target")
fi

need clang libclang-rt-dev llvm libcmocka-dev
build # some seeds come from the product itself
CC=clang configure build/fuzz -Dunit_tests=true -Dlibfuzzer=true -Dc_args=-fsanitize=fuzzer-no-link

for target in "${targets[@]}"; do
    ninja -C build/fuzz "tests/fuzz/$target"
    corpus=build/fuzz/corpus/$target inputs=tests/fuzz/inputs/$target
    mkdir -p "$corpus" "$inputs"
    if [[ -f tests/fuzz/${target}_seeds.py ]]; then
        (cd "$corpus" && PYTHONPATH=$OLDPWD/tests/support "$PYTHON" "$OLDPWD/tests/fuzz/${target}_seeds.py")
    fi
    # Unless it is told, libFuzzer cuts every input at 1 MiB. It keeps the corpus in memory.
    largest=$(find "$corpus" -type f -size +1M -printf '-max_len=%s\n' | sort -t= -k2n | tail -n 1)
    # A finding lands among the inputs, so ./dev test fails until it is fixed, and guards it after.
    # To libFuzzer 0 seconds means for ever, hence the extra one.
    "build/fuzz/tests/fuzz/$target" -max_total_time=$((minutes * 60 + 1)) -timeout=25 ${largest:+"$largest"} \
        -rss_limit_mb=6144 -close_fd_mask=3 -print_final_stats=1 \
        -artifact_prefix="$inputs/" "$corpus" "$inputs"
done
