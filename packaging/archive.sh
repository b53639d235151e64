# shellcheck shell=bash
# Builds the archive that is unpacked anywhere, in build/package/. It holds every library that it
# needs but glibc's, copied from this Debian system.
source scripts/common.sh
need patchelf

processor=$(uname -m)
name=heaptally-$(version)
stage=$PWD/build/package/archive
top=$stage/$name
private=$top/lib/heaptally

# libraries_of FILE: the paths of all that it loads, less glibc.
libraries_of() {
    ldd "$1" | awk '$2 == "=>" { print $3 }' | grep -vE '/(libc|libm|libresolv|ld-linux[^/]*)\.so'
}

# add_notice FILE: the copyright file and source version of the package that holds it.
add_notice() {
    local package
    package=$(dpkg-query --search "*/$(basename "$(readlink -f "$1")")" | sed -n '1s/:.*//p')
    install -D -m 644 "/usr/share/doc/$package/copyright" "$top/share/doc/heaptally/notices/$package"
    dpkg-query -W -f '${source:Package} ${source:Version}\n' "$package" \
        >>"$top/share/doc/heaptally/notices/debian-sources"
}

# What the library loads enters the profiled program. Under their own names, these would stand in
# for the copies that the program loads later.
add_under_private_names() {
    local library other copy
    for library in "$@"; do
        copy=$private/private-$(basename "$library")
        install -m 644 "$library" "$copy"
        patchelf --set-soname "$(basename "$copy")" "$copy"
        # shellcheck disable=SC2016 # the loader expands it
        patchelf --set-rpath '$ORIGIN' "$copy"
        for other in "${@##*/}"; do
            patchelf --replace-needed "$other" "private-$other" "$copy"
        done
        add_notice "$library"
    done
}

unwinder=$(gcc -print-file-name="libunwind-$processor.so.8")
# An RPATH, unlike a RUNPATH, holds for the libraries' libraries too, and beats LD_LIBRARY_PATH.
# Its second folder is for the library of `check`, which is among the private ones.
# shellcheck disable=SC2016 # the loader expands it
configure build/archive --prefix=/ -Dstrip=true -Dpkgconfig.relocatable=true \
    -Dc_args="-DUNWIND_LIBRARY_PREFIX='\"private-\"'" \
    -Dc_link_args='-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib/heaptally:$ORIGIN/../heaptally'
rm -rf "$stage" build/package/*.tar.gz
ninja -C build/archive --quiet
meson install -C build/archive --no-rebuild --quiet --destdir "$top"

mkdir -p "$private" "$top/share/doc/heaptally"
cp -r README.md docs "$top/share/doc/heaptally"
mapfile -t libraries < <(libraries_of "$top/bin/heaptally")
for library in "${libraries[@]}"; do
    install -m 644 "$library" "$private"
    add_notice "$library"
done
mapfile -t libraries < <(libraries_of "$unwinder")
add_under_private_names "$unwinder" "${libraries[@]}"
for linked_in in libjemalloc_pic.a libiberty.a; do
    add_notice "$(gcc -print-file-name=$linked_in)"
done
sort -u -o "$top/share/doc/heaptally/notices/debian-sources"{,}

# The name tells the newest glibc that any of it asks for, which depends on where it is built.
glibc=$(objdump -p "$top/bin/heaptally" "$top"/lib/*.so "$private"/* |
    sed -n 's/^ *0x[0-9a-f]* 0x00 [0-9]* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1)
archive=build/package/$name-$processor-glibc$glibc.tar.gz
tar --create --gzip --owner=0 --group=0 --file "$archive" --directory "$stage" "$name"
rm -r "$stage"
echo "$archive"
