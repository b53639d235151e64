"""Building and installing as docs/install.md says, and what other programs rely on afterwards."""
import json
import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from manual_pages import code_block
from pprof_file import Profile
from support import (BUILD, COMMAND, LIBRARY, PYTHON, ROOT, build_host, dumps_in, environment,
                     install_under, run)

BUILD_TIME_LIMIT = 900
SOURCES = ["meson.build", "meson_options.txt", "alloc", "cpython", "dump", "include", "sampler",
           "tools"]
JEMALLOC_ARCHIVE = Path(run("gcc", "-print-file-name=libjemalloc_pic.a").stdout.strip()).resolve()


def install_from_a_copy(*options, env):
    """Installs into a new prefix from a copy of the sources, which is then deleted."""
    copy, prefix = Path("checkout"), Path("prefix").absolute()
    copy.mkdir()
    run("cp", "-r", *(ROOT / name for name in SOURCES), copy)
    run("meson", "setup", "build", f"--prefix={prefix}", "-Dwerror=true", *options, cwd=copy,
        env=env)
    run("meson", "install", "-C", "build", cwd=copy, env=env, timeout=BUILD_TIME_LIMIT)
    for step in json.loads((copy / "build/compile_commands.json").read_text()):
        assert " -O2 " in step["command"] and "-fsanitize" not in step["command"]
    shutil.rmtree(copy)
    return prefix


def knowing_only(*packages):
    """An environment in which pkg-config finds only these."""
    folder = Path("pkgconfig").absolute()
    folder.mkdir()
    for package in packages:
        shutil.copy(run("pkg-config", "--path", package).stdout.strip(), folder)
    return environment(PKG_CONFIG_LIBDIR=folder, PKG_CONFIG_PATH="")


def library_dependencies():
    return knowing_only("zlib", "libprotobuf-c", "libunwind-generic", "libunwind", "liblzma")


def run_tests_on(library, *files):
    run(PYTHON, "-m", "pytest", "-p", "no:cacheprovider", "--basetemp", Path("core").absolute(),
        *(f"tests/e2e/library/{name}" for name in files), cwd=ROOT,
        env=environment(TESTED_LIBRARY=library), timeout=BUILD_TIME_LIMIT)


def test_a_plain_install_by_clang_works_with_the_checkout_gone():
    """One build shows both, as each costs much. All other tests run on gcc's."""
    prefix = install_from_a_copy(env=environment(CC="clang"))
    library, command = prefix / "lib/libheaptally.so", prefix / "bin/heaptally"
    assert (prefix / "include/heaptally.h").exists()
    assert "clang version" in run("readelf", "-p", ".comment", library).stdout
    assert f"{library}.0" in run(command, "run", "--no-at-exit", "cat", "/proc/self/maps").stdout
    run(command, "run", "--rate", 1, "-o", "dump.pb.gz", build_host("holds_memory.c"), input="")
    rows = json.loads(run(command, "top", "--json", "dump.pb.gz").stdout)["rows"]
    assert {row["name"]: row["flat"] for row in rows}["hold"] == 1000
    run(command, "report", "-o", "page.html", "dump.pb.gz")
    run_tests_on(library, "test_shim.py", "test_stacks.py")


def test_the_library_builds_alone_on_a_jemalloc_from_elsewhere():
    archive = Path("elsewhere.a").absolute()
    archive.write_bytes(re.sub(rb"(5\.\d\.\d-\d+-g)\w{4}", rb"\1beef",
                               JEMALLOC_ARCHIVE.read_bytes()))
    prefix = install_from_a_copy("-Dcommand=false", f"-Djemalloc_archive={archive}",
                                 env=library_dependencies())
    assert sorted(os.listdir(prefix)) == ["include", "lib"]
    library = prefix / "lib/libheaptally.so.0"
    done = run(build_host("holds_memory.c"), input="", env=environment(
        library, HEAPTALLY_RATE=1, HEAPTALLY_AT_EXIT=1, MALLOC_CONF="stats_print:true"))
    assert re.search(r'Version: "5[-.\d]+gbeef', done.stderr)
    assert Profile(*dumps_in()).total(leaf="hold") == 1000


def with_version(version):
    """The system's jemalloc, claiming to be another release."""
    return re.sub(rb"5\.\d\.\d(?=-\d+-g)", version, JEMALLOC_ARCHIVE.read_bytes())


def old_glibc():
    Path("features.h").write_text("#include_next <features.h>\n#undef __GLIBC_MINOR__\n"
                                  "#define __GLIBC_MINOR__ 33\n")
    return [f"-Dc_args=-I{Path.cwd()}"]


def old_libunwind():
    Path("pkgconfig/libunwind-generic.pc").write_text("Name: u\nDescription: u\nVersion: 1.2.1\n")
    return []


def old_jemalloc():
    Path("old.a").write_bytes(with_version(b"5.2.1"))
    return [f"-Djemalloc_archive={Path('old.a').absolute()}"]


def unknown_jemalloc():
    Path("new.a").write_bytes(with_version(b"5.9.9"))
    return [f"-Djemalloc_archive={Path('new.a').absolute()}"]


def prefixed_jemalloc():
    run("objcopy", "--redefine-sym", "mallocx=je_mallocx", JEMALLOC_ARCHIVE, "prefixed.a")
    return [f"-Djemalloc_archive={Path('prefixed.a').absolute()}"]


def jemalloc_for_57_bits():
    """The page map has the size that jemalloc 5.3.0 and 5.3.1 give it with --with-lg-vaddr=57."""
    run("gcc", "-c", "-xc", "-", "-o", "map.o", input="char je_arena_emap_global[0x40078];")
    run("ar", "q", shutil.copy(JEMALLOC_ARCHIVE, "wide.a"), "map.o")
    return [f"-Djemalloc_archive={Path('wide.a').absolute()}"]


@pytest.mark.parametrize("stand_in, message", [
    (old_glibc, "needs glibc 2.34 or later"),
    (old_libunwind, r"'libunwind-generic' \['>= 1.3'\] found '1.2.1'"),
    (old_jemalloc, "needs jemalloc 5.3 or later, and .*old.a is 5.2.1"),
    (unknown_jemalloc, "does not know the layout of jemalloc 5.9.9"),
    (prefixed_jemalloc, "no --with-jemalloc-prefix"),
    (jemalloc_for_57_bits, "57-bit addresses.* --with-lg-vaddr=48"),
    (list, "knows no jemalloc.* -Djemalloc_archive="),
])
def test_configuring_names_what_will_not_do(stand_in, message):
    env = library_dependencies()
    done = run("meson", "setup", "-Dcommand=false", *stand_in(), "build", ROOT, env=env, status=1)
    assert re.search(f"ERROR: .*{message}", done.stdout), done.stdout


@pytest.mark.skipif(os.confstr("CS_GNU_LIBC_VERSION") > "glibc 2.37",
                    reason="later headers make every program need a later glibc")
def test_nothing_is_imported_that_glibc_2_34_lacks():
    files = [COMMAND, *BUILD.glob("libheaptally*.so")]
    imports = run("nm", "-D", "--undefined-only", "--just-symbols", *files).stdout
    versions = dict(re.findall(r"(\w+)@GLIBC_2\.(\d+)", imports))
    assert versions and not [name for name, minor in versions.items() if int(minor) > 34]


def test_the_soname_and_every_exported_symbol_stay():
    """Programs that are already linked need them all. A new function joins the list."""
    assert re.search(r"SONAME +libheaptally\.so\.0\n", run("objdump", "-p", LIBRARY).stdout)
    listed = run("nm", "-D", "--defined-only", LIBRARY).stdout
    exported = re.findall(r"^\w+ [^A] (\w+)", listed, re.M)
    promised = (ROOT / "tests/fixtures/exported_symbols.txt").read_text().split()
    assert not set(promised) - set(exported)
    # Any other name would stand in for a plugin's own.
    assert all(re.match("je_test_hooks_|malloc_conf_2", name)
               for name in set(exported) - set(promised))
    header = (ROOT / "include/heaptally.h").read_text()
    declared = re.findall(r"^HEAPTALLY_\w+\((?:[^,]+, )??(heaptally_\w+),\s+\(", header, re.M)
    assert set(declared) == {name for name in promised if name.startswith("heaptally_")}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("language, standard, warnings", [
    ("c", "c99", ["-Wstrict-prototypes"]), ("c++", "c++11", [])])
def test_the_header_compiles_cleanly(compiler, language, standard, warnings):
    source = """#include <heaptally.h>
        int main(void) {
            HEAPTALLY_LABEL_SCOPE("key", "value");
            return heaptally_dump("path");
        }\n"""
    for mode in ["-UHEAPTALLY_OPTIONAL", "-DHEAPTALLY_OPTIONAL"]:
        run(compiler, "-x", language, f"-std={standard}", "-pedantic", "-Wall", "-Wextra",
            "-Wconversion", "-Wshadow", "-Wundef", "-Wcast-qual", *warnings, "-Werror", "-O2", mode,
            f"-I{ROOT}/include", "-c", "-o", "use.o", "-", input=source)


@pytest.mark.parametrize("name, language, steps", [
    ("meson.build", "meson", "meson setup build && ninja -C build"),
    ("CMakeLists.txt", "cmake", "cmake -G Ninja -B build && ninja -C build"),
])
def test_the_manuals_projects_link_it_through_pkg_config(name, language, steps):
    stage = Path("stage").absolute()
    folder = install_under(stage) / "lib/pkgconfig"
    Path(name).write_text(code_block("install.md", "Linking", language))
    # Only libc calls malloc here, so a linker that drops unused libraries is tempted to drop ours.
    Path("server.c").write_text("""#define HEAPTALLY_OPTIONAL
        #include <heaptally.h>
        int main(void) { return !strdup("twelve bytes") || heaptally_dump("dump.pb.gz"); }""")
    run("sh", "-c", steps, env=environment(PKG_CONFIG_PATH=folder, PKG_CONFIG_SYSROOT_DIR=stage,
                                           LDFLAGS="-Wl,--as-needed", CFLAGS="-fno-builtin"))
    run("build/server", env=environment(LD_LIBRARY_PATH=folder.parent, HEAPTALLY_RATE=1))
    assert any(sample.labels.get("bytes") == 13 and "main" in sample.stack
               for sample in Profile("dump.pb.gz").samples)


def test_the_manual_lists_the_packages_that_the_build_installs():
    installed = run("bash", "-c", 'source scripts/common.sh; echo "${BUILD_PACKAGES[@]}"', cwd=ROOT)
    listed = code_block("install.md", "What the build needs", "sh")
    assert set(re.sub(r"#.*|sudo apt-get install|\\", "", listed).split()) == set(
        installed.stdout.split())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has such shadow stacks")
def test_every_object_of_the_library_is_marked_for_shadow_stacks():
    """One that is not would turn them off in every program that preloads the library."""
    objects = [*BUILD.glob("libheaptally.so*.p/*.o"), *BUILD.glob("libsampler.a.p/*.o"),
               *BUILD.glob("dump/**/lib*.a.p/*.o")]
    assert sum(path.name.endswith(".S.o") for path in objects) >= 2
    notes = run("readelf", "--notes", *objects).stdout.split("File: ")[1:]
    assert [note.split()[0] for note in notes if "SHSTK" not in note] == []
