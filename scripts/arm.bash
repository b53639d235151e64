# shellcheck shell=bash
# The cross build for aarch64, which test-arm and test-vm share.

folder=$PWD/build/arm
root=$folder/root

# Several of the arm64 -dev packages cannot be installed beside the native ones, so they are
# unpacked in a folder, by an apt that believes itself to be on an empty arm64 system.
unpack_libraries() {
    local state=$folder/apt archive libraries
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$root.new"
    : >"$state/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o "APT::Sandbox::User=$(id -un)")
    mapfile -t libraries < <(printf '%s\n' "${BUILD_PACKAGES[@]}" | grep -e '-dev$')
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends "${libraries[@]}" libcmocka-dev
    for archive in "$state"/archives/*.deb; do
        dpkg-deb --extract "$archive" "$root.new"
    done
    # Absolute links would lead out of the folder.
    find "$root.new" -type l -lname '/*' | while read -r link; do
        ln -sfnr "$root.new$(readlink "$link")" "$link"
    done
    rm -r "$state"
    mv "$root.new" "$root"
}

write_cross_file() {
    cat <<END
[binaries]
c = ['aarch64-linux-gnu-gcc', '--sysroot=$root']
ar = 'aarch64-linux-gnu-ar'
nm = 'aarch64-linux-gnu-nm'
objcopy = 'aarch64-linux-gnu-objcopy'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
exe_wrapper = ['qemu-aarch64', '-L', '$root']

[properties]
sys_root = '$root'
pkg_config_libdir = ['$root/usr/lib/aarch64-linux-gnu/pkgconfig', '$root/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
}

# The library and the command, in build/arm/build.
cross_build() {
    need "${BUILD_PACKAGES[@]}" g++-aarch64-linux-gnu qemu-user
    [[ -d $root ]] || unpack_libraries
    write_cross_file >"$folder/cross.ini"
    local cross=(--cross-file "$folder/cross.ini" -Dwerror=true
        "-Djemalloc_archive=$root/usr/lib/aarch64-linux-gnu/libjemalloc_pic.a")
    configure "$folder/build" "${cross[@]}"
    configure "$folder/build/unit" "${cross[@]}" -Dunit_tests=true
    ninja -C "$folder/build" --quiet
}
