# shellcheck shell=bash
# Task: test-vm [amd64|arm64] [ARGS]  boot Debian under QEMU, and follow the recipes or run the hazards there
source scripts/common.sh
source scripts/arm.bash

if (($# == 0)); then
    bash "$0" amd64
    exec bash "$0" arm64
fi
architecture=$1
shift
case $architecture in
amd64) need qemu-system-x86 ;;
arm64) need qemu-system-arm ;;
*)
    echo "dev: test-vm boots amd64 or arm64, not '$architecture'" >&2
    exit 2
    ;;
esac
need mmdebstrap debian-archive-keyring e2fsprogs dpkg-dev git
((EUID == 0)) || exec sudo bash "$0" "$architecture" "$@"

machine=$PWD/build/vm/$architecture
mkdir -p "$machine"

# What the packages of the checkout depend on, which cannot be fetched in the machine.
libraries() {
    printf '%s\n' "${BUILD_PACKAGES[@]}" | grep -e '-dev$'
}

# bootstrap TARGET [OPTION...]: a Debian 12, from this machine's mirror and on its terms.
bootstrap() {
    local mirror
    mirror=$(debian_mirror)
    unshare --mount mmdebstrap --quiet --aptopt="$(apt-config dump Acquire::Check-Valid-Until)" \
        "${@:2}" bookworm "$1" "$mirror"
}

# Stands for debian:12-slim, with a folder that stands for the mirror.
# shellcheck disable=SC2016 # mmdebstrap's shell expands these
make_container_image() {
    bootstrap "$1" --variant=minbase --customize-hook='
        chroot "$1" sh -ec "mkdir /srv/mirror; cd /srv/mirror; apt-get -qq download libunwind8 2>/dev/null"
        (cd "$1/srv/mirror" && dpkg-scanpackages . >Packages 2>/dev/null)
        echo "deb [trusted=yes] file:/srv/mirror ./" >"$1/etc/apt/sources.list"'
}

# Configuring packages would mean running arm64 programs here, so this does the little that is needed.
finish_unpacked_system() {
    cp "$1/usr/share/base-passwd/passwd.master" "$1/etc/passwd"
    cp "$1/usr/share/base-passwd/group.master" "$1/etc/group"
    echo '127.0.0.1 localhost' >"$1/etc/hosts"
    : >"$1/etc/machine-id"
    ln -s gcc "$1/usr/bin/cc"
    qemu-aarch64 "$1/sbin/ldconfig" -r "$1"
    "$PYTHON" -m compileall -qq -s "$1" -p / "$1"/usr/lib/python3* || true
}

# The kernel and the root disk. They are kept until what they are made from changes.
make_system() {
    local system=$machine/system packages sources
    packages=$(listed "tests/vm/packages.$architecture.txt"; libraries)
    sources=$(cat tests/vm/tests.service - <<<"$packages" | sha256sum)
    [[ ! -f $machine/sources || $(<"$machine/sources") != "$sources" ]] || return 0
    echo "test-vm: making a Debian system for $architecture" >&2
    rm -rf --one-file-system "$system" "$machine"/{sources,root.img}
    if [[ $architecture == amd64 ]]; then
        bootstrap "$system" --variant=minbase --include="${packages//$'\n'/,}"
        echo '127.0.0.1 localhost' >"$system/etc/hosts"
        make_container_image "$system/srv/debian.tar"
    else
        bootstrap "$system" --variant=extract --architectures=arm64 \
            --include='?essential' --include="${packages//$'\n'/,}"
        finish_unpacked_system "$system"
    fi
    echo localhost >"$system/etc/hostname"
    cp tests/vm/tests.service "$system/etc/systemd/system/"
    cp "$system"/boot/vmlinuz-* "$machine/kernel"
    mke2fs -q -t ext4 -d "$system" "$machine/root.img" 8G >/dev/null
    rm -rf --one-file-system "$system"
    echo "$sources" >"$machine/sources"
}

# make_checkout_disk BUILD ARGUMENT...: the sources, what is built, and a script that runs pytest.
make_checkout_disk() {
    local tree=$machine/checkout
    rm -rf "$tree" "$machine/checkout.img"
    copy_checkout "$tree"
    mkdir "$tree/build"
    cp -a "$1"/{heaptally,libheaptally-check.so,libheaptally{,-own}.so{,.0,.*[0-9].[0-9]}} "$tree/build"
    [[ $architecture != amd64 ]] || cp build/package/{libheaptally0,heaptally}_*.deb "$tree/build"
    echo "TEST_VM=1 TEST_TIME_LIMIT=1500 python3 -m pytest --color=no -v -ra -p no:cacheprovider $(printf '%q ' "${@:2}")" >"$tree/run"
    mke2fs -q -t ext4 -d "$tree" "$machine/checkout.img" 2G >/dev/null
    rm -r "$tree"
}

# boot CONSOLE QEMU [OPTION...]: with no network, and no change kept. Debian's cloud kernels need no
# initial RAM disk for NVMe, but number the controllers as they answer, so both disks share one.
boot() {
    "${@:2}" -accel tcg -smp 2 -m 4G -nodefaults -display none -no-reboot -snapshot \
        -kernel "$machine/kernel" -serial stdio \
        -append "root=/dev/nvme0n1 rootwait rw console=$1 panic=-1 no_timer_check quiet systemd.wants=tests.service systemd.getty_auto=0" \
        -device nvme,serial=disks \
        -drive "file=$machine/root.img,format=raw,if=none,id=root" -device nvme-ns,drive=root \
        -drive "file=$machine/checkout.img,format=raw,if=none,id=checkout" -device nvme-ns,drive=checkout \
        </dev/null | tee "$machine/console.log"
}

if [[ $architecture == amd64 ]]; then
    (($#)) || set -- tests/vm
    build
    bash packaging/debian.sh >/dev/null
    make_system
    make_checkout_disk build "$@"
    boot ttyS0 qemu-system-x86_64 -cpu max
else
    (($#)) || set -- tests/e2e/library/test_host_*.py tests/e2e/command/test_{holders,check}.py
    cross_build
    make_system
    make_checkout_disk build/arm/build "$@"
    boot ttyAMA0 qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on
fi
grep -aq '^the tests ended with status 0' "$machine/console.log"
