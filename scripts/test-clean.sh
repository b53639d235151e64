# shellcheck shell=bash
# Task: test-clean [PART...]  try the last commit on new Debian systems: install, archive, readme, testing, or all
source scripts/common.sh
(($#)) || set -- install archive readme testing
for part in "$@"; do
    [[ $part == install || $part == archive || $part == readme || $part == testing ]] || {
        echo "dev: the parts of test-clean are install, archive, readme and testing, not '$part'" >&2
        exit 2
    }
done
need debootstrap debian-archive-keyring git
((EUID == 0)) || exec sudo bash "$0" "$@"

scratch=$(mktemp -d /var/tmp/heaptally-clean.XXXXXX)
trap 'echo "test-clean: failed; the systems are left in $scratch" >&2' EXIT

# make_base SUITE: a minimal system of that name, unless it is there already.
make_base() {
    local mirror base=$scratch/$1
    [[ ! -d $base ]] || return 0
    mirror=$(debian_mirror)
    unshare --mount debootstrap --variant=minbase "$1" "$base" "$mirror" >/dev/null
    # The system uses this machine's mirror, which may be a snapshot, and so on the same terms.
    cp /etc/hosts "$base/etc/"
    apt-config dump Acquire::Check-Valid-Until >"$base/etc/apt/apt.conf.d/mirror"
    # The servers that the tests install must not start by themselves, on this machine's ports.
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$base/usr/sbin/policy-rc.d"
    echo 'APT::Get::Assume-Yes true; APT::Install-Recommends false; quiet 2;' \
        >"$base/etc/apt/apt.conf.d/unattended"
}

# inside SYSTEM USER SCRIPT: its mounts and processes are private, and end with it. It is entered
# with pivot_root because the kernel allows no user namespace in a chroot, and some tests need one.
inside() {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount --pid --kill-child bash -ec '
        mount --bind "$1" "$1"
        cd "$1"
        mount -t proc proc proc
        mount -t sysfs -o ro sysfs sys
        mount -t tmpfs tmpfs dev/shm
        mount -t devpts -o ptmxmode=666 devpts dev/pts
        pivot_root . mnt
        umount --lazy /mnt
        env -i /sbin/runuser --login "$2" --shell /bin/bash --command "set -ex; $3"
        exit # staying as process 1, which reaps orphans' - "$scratch/$1" "$2" "$3" </dev/null
}

# developer_system NAME SUITE: one with git, sudo, an ordinary user and a repository to clone.
developer_system() {
    make_base "$2"
    cp -a "$scratch/$2" "$scratch/$1"
    git -c "safe.directory=$PWD" bundle create --quiet "$scratch/$1/srv/bundle" HEAD
    inside "$1" root 'apt-get install git sudo >/dev/null
        useradd --create-home user
        echo "user ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/user
        git init --quiet --bare --initial-branch=main /srv/heaptally
        git -C /srv/heaptally fetch --quiet /srv/bundle HEAD:main
        chown -R user /srv/heaptally'
}

# manual_lines PAGE FROM TO: the lines of the manual from one pattern to the next.
manual_lines() {
    git -c "safe.directory=$PWD" show "HEAD:docs/$1" | sed -n "/$2/,/$3/p" | grep -v '^```'
}

CLONE='git clone --quiet file:///srv/heaptally; cd heaptally'
# perl-base is on every Debian system. This makes it hold 97 MiB. The check allows six
# standard errors of sampling.
# shellcheck disable=SC2016 # perl's variables
HOLD='@held = map { "x" x 1e6 . $_ } 1..100;'
CHECK_TOP="cat top.txt; grep -qE '^inuse_space: ([7-9][0-9][.][0-9]|1[01][0-9]) MiB' top.txt"
PROFILE="heaptally run --peak -o peak.pb.gz -- perl -e '$HOLD'
    heaptally top -n 3 peak.pb.gz >top.txt; $CHECK_TOP
    heaptally report -o page.html peak.pb.gz
    heaptally why -o why.txt -- perl -e '$HOLD'; cat why.txt; grep -q ' MiB .* Perl_' why.txt"

try_from_source() {
    developer_system source bookworm
    inside source user "$CLONE
        { $(manual_lines install.md '^# For the library' '^# For the command')
        } >/dev/null
        meson setup library -Dcommand=false >/dev/null
        ninja -C library --quiet
        { $(manual_lines install.md '^# For the command' '^```')
          $(manual_lines install.md '^meson setup' '^```')
        } >/dev/null
        cd
        rm -rf heaptally
        $PROFILE
        $CLONE
        ./dev package debian"
}

try_packages() {
    local system=$scratch/packages recipe
    cp -a "$scratch/bookworm" "$system"
    cp "$scratch"/source/home/user/heaptally/build/package/*.deb "$system/tmp"
    recipe=$(manual_lines install.md '^```dockerfile' '^```$')
    # First the library alone, as in a container, and then the command.
    inside packages root "{ $(sed -n 's/^RUN //p' <<<"$recipe")
        } >/dev/null
        unshare --pid --fork env $(sed -n 's/^ENV //p' <<<"$recipe") \
            perl -e '$HOLD kill USR2 => 1; sleep 1 until (() = </heaps/*.pb.gz>)'
        apt-get install /tmp/heaptally_*.deb >/dev/null
        if type cc gcc clang ld; then exit 1; fi
        heaptally top -n 3 /heaps >top.txt; $CHECK_TOP
        $PROFILE"
}

try_archive() {
    local archive suite
    archive=$(bash packaging/archive.sh | tail -n 1)
    for suite in bookworm testing; do
        make_base "$suite"
        cp -a "$scratch/$suite" "$scratch/bare-$suite"
        inside "bare-$suite" root 'useradd --create-home user'
        cp "$archive" "$scratch/bare-$suite/home/user"
        inside "bare-$suite" user "$(manual_lines install.md '^tar -xf' '^```')
            $PROFILE"
    done
}

# What depends on the versions of glibc, jemalloc, libunwind and the compiler.
try_testing() {
    developer_system newest testing
    inside newest user "$CLONE
        ./dev build
        sudo apt-get install python3-pytest{,-xdist,-timeout} g++ libjemalloc2 procps \
            php-cli gdb valgrind lld binutils-gold rustc golang-go >/dev/null
        python3 -m pytest -q -ra --numprocesses=auto \
            tests/e2e/library/test_{shim,host_*,dump_thread,fast_path,reach_of_malloc}.py \
            tests/e2e/command/test_{info,holders,check,record}.py \
            tests/suites/test_runtimes.py -k 'not java'"
}

for part in "$@"; do
    case $part in
    install)
        try_from_source
        try_packages
        ;;
    archive) try_archive ;;
    readme)
        developer_system readme bookworm
        inside readme user "$CLONE; ./dev demo; ./dev test"
        ;;
    testing) try_testing ;;
    esac
    echo "test-clean: $part works"
done
trap - EXIT
rm -rf --one-file-system "$scratch"
