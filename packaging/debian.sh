# shellcheck shell=bash
# Builds the Debian packages, in build/package/.
source scripts/common.sh
need "${BUILD_PACKAGES[@]}" build-essential debhelper git

# Debian's tools insist on an address. Whoever publishes the packages gives their own.
maintainer="${DEBFULLNAME:-The heaptally maintainers} <${DEBEMAIL:-nobody@heaptally.invalid}>"

# Debian's tools write into the tree that they build, so they get a copy.
tree=build/package/source
rm -rf "$tree" build/package/*.{deb,buildinfo,changes}
copy_checkout "$tree"
cp -r packaging/debian "$tree"

control=$(<packaging/debian/control)
control=${control/@MAINTAINER@/"$maintainer"}
echo "${control/@BUILD_PACKAGES@/$(IFS=,; echo "${BUILD_PACKAGES[*]}")}" >"$tree/debian/control"
cat >"$tree/debian/changelog" <<END
heaptally ($(version)) unstable; urgency=medium

  * Built from commit $(git describe --always --dirty).

 -- $maintainer  $(git log -1 --format=%cD)
END

(cd "$tree" && dpkg-buildpackage --build=binary --no-sign) >build/package/build.log 2>&1 || {
    tail -n 30 build/package/build.log >&2
    exit 1
}
rm -r "$tree"
ls build/package/*.deb
