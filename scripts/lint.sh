# shellcheck shell=bash
# Task: lint [FILE...]   run the linters on every file, or on those named
source scripts/common.sh
need git g++ clang-format clang-tidy flake8 mypy shellcheck
need libcmocka-dev libgoogle-perftools-dev # headers that tests include
need libjansson-dev libpugixml-dev libre2-dev libsqlite3-dev libssl-dev libxml2-dev libyaml-cpp-dev
build # clang-tidy reads the generated headers

if (($#)); then
    files=("$@")
else
    mapfile -t files < <(git ls-files --cached --others --exclude-standard)
fi

# matching PATTERN: the files whose path fits an extended regular expression.
matching() {
    printf '%s\n' "${files[@]}" | grep -E "$1" || true
}

# tidy COMPILER_FLAG...: checks the files named on standard input.
tidy() {
    xargs -r -P "$(nproc)" -I{} clang-tidy --quiet {} -- -D_GNU_SOURCE -I. -Iinclude -Ibuild "$@" 2>&1 |
        sed '/ generated\.$/d'
}

# Debian's eslint and tsc are too old for the page's JavaScript, so these come from npm.
need_page_linters() {
    command -v npm >/dev/null || need npm
    [[ node_modules/.package-lock.json -nt package-lock.json ]] ||
        npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
}

matching '\.(c|cc|h)$' | xargs -r clang-format --dry-run --Werror
matching '\.c$' | tidy -std=c11 -isystem /usr/include/libxml2
matching '\.cc$' | tidy -std=c++17 -fsized-deallocation
matching '\.py$' | xargs -r "$PYTHON" -m flake8
matching '\.py$' | sed '/^tests\//d' | xargs -r "$PYTHON" -m mypy --strict --cache-dir=build/mypy
matching '\.(sh|bash)$|^dev$|^\.ci/run$' | xargs -r shellcheck --external-sources
if [[ -n $(matching '\.(js|css)$') ]]; then
    need_page_linters
    matching '\.(js|css)$' | xargs node_modules/.bin/prettier --log-level warn --check
    matching '\.js$' | xargs -r node_modules/.bin/eslint --max-warnings 0
    node_modules/.bin/tsc --project tools/render/web
fi
echo "lint: clean"
