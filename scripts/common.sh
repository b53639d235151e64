# shellcheck shell=bash
# What the tasks of ./dev share. They run in the top folder of the checkout.
set -euo pipefail

# Debian's Python packages belong to this interpreter, which may not be the first on PATH.
export PYTHON=/usr/bin/python3

BUILD_PACKAGES=(gcc libc6-dev binutils meson ninja-build pkg-config libjemalloc-dev libunwind-dev
    zlib1g-dev libprotobuf-c-dev protobuf-c-compiler libjansson-dev libiberty-dev libdw-dev
    libelf-dev libdebuginfod-dev libpcre2-dev libmicrohttpd-dev libcurl4-openssl-dev
    liblzma-dev libzstd-dev python3)

# need PACKAGE...: installs those that are missing, or lists them where there is no apt.
need() {
    if ! command -v apt-get >/dev/null; then
        echo "dev: this task needs your system's equivalents of these Debian packages: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "dev: installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# listed FILE...: the packages that these files list, one on a line.
listed() {
    sed 's/ *#.*//; /^$/d' "$@"
}

# need_listed FILE: installs those too.
need_listed() {
    local packages
    mapfile -t packages < <(listed "$1")
    need "${packages[@]}"
}

# The mirror that this machine's apt uses.
debian_mirror() {
    local mirror
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [[ $mirror ]] || {
        echo "dev: apt knows no Debian mirror; is this Debian, and has apt-get update run?" >&2
        exit 2
    }
    echo "$mirror"
}

# configure FOLDER [MESON OPTION...]: sets a build folder up, once.
configure() {
    need "${BUILD_PACKAGES[@]}"
    [[ -f $1/build.ninja ]] || meson setup "$@" >/dev/null || {
        tail -n 20 "$1/meson-logs/meson-log.txt" >&2
        return 1
    }
}

# The optimised library and command, in build/.
build() {
    configure build -Dwerror=true
    ninja -C build --quiet
}

# The unit tests are built with sanitizers, so they get a folder of their own.
configure_unit_tests() {
    need libcmocka-dev
    configure build/unit -Dwerror=true -Dunit_tests=true
}

# copy_checkout FOLDER: all that git tracks, or would.
copy_checkout() {
    mkdir -p "$1"
    git -c "safe.directory=$PWD" ls-files -z --cached --others --exclude-standard |
        tar --create --null --ignore-failed-read --files-from=- | tar --extract --directory "$1"
}

version() {
    sed -n "s/^  version: '\([0-9.]*\)',$/\1/p" meson.build
}
