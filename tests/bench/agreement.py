"""The section on how often `heaptally check` agrees with valgrind and LeakSanitizer."""
import contextlib
import re
from pathlib import Path

import launch
import leaky_programs
import support
import tables
import verdicts

SEEDS = range(100, 160)
FORGET_ONE_IN = 7

# Debian's source packages. Each script builds the project's test programs, and prints a command
# for each. $CC and $CXX link forgetful.c in.
PROJECTS = {
    "cjson": """
        $CC -c cJSON_Utils.c tests/unity/src/unity.c && cd tests
        for test in $(grep -l RUN_TEST *.c); do
            $CC $test ../cJSON_Utils.o ../unity.o -lm -o ${test%.c} && echo tests ./${test%.c}
        done""",
    "libconfuse": """
        flex -Pcfg_yy -o src/lexer.c src/lexer.l
        $CC -c -D_GNU_SOURCE -DHAVE_{UNISTD_H,STRING_H,SYS_STAT_H,STRDUP,STRNDUP,STRCASECMP} \
            -DHAVE_{FMEMOPEN,REALLOCARRAY} -DPACKAGE{,_VERSION,_STRING}='""' src/{confuse,lexer}.c
        cd tests && echo "#define HAVE_SETENV 1
            #define HAVE_UNSETENV 1" >../src/config.h
        for test in *.c; do
            $CC -DSRC_DIR='"."' -I../src $test ../{confuse,lexer}.o -o ${test%.c}
            echo tests ./${test%.c}
        done""",
    "expat": """
        cd expat && touch expat_config.h
        sed -i s,/dev/urandom,/dev/zero, lib/xmlparse.c # so that each run frees in one order
        $CC -I. -Ilib -DXML_{DTD,NS,DEV_URANDOM} -DXML_CONTEXT_BYTES=1024 -DBYTEORDER=1234 \
            lib/xml{parse,role,tok}.c tests/*.c -lm -o runtests && echo expat ./runtests""",
    "libyaml": """
        $CC -c -Iinclude -DYAML_VERSION_{MAJOR=0,MINOR=2,PATCH=5,STRING='"0.2.5"'} src/*.c
        for test in test-reader run-{scanner,parser,loader,emitter,dumper}; do
            $CC -Iinclude tests/$test.c *.o -o $test && echo . ./$test examples/*.yaml
        done""",
    "tinyxml2": """
        mkdir -p resources/out && $CXX tinyxml2.cpp xmltest.cpp -o xmltest && echo . ./xmltest""",
}
ROWS = ["generated", *PROJECTS]


def unpack(package, folder):
    """Fetches a project's own tarball from the mirror that apt uses, with lists of its own."""
    mirror = next(line for line in support.run(
        "apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Label: Debian"
    ).stdout.splitlines() if "-updates" not in line)
    lists = Path(launch.workspace().name, "apt")
    apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={lists}/sources", f"-oDir::Cache={lists}",
           f"-oDir::Etc::SourceParts={lists}/none", f"-oDir::State::Lists={lists}/lists"]
    if not lists.exists():
        (lists / "lists/partial").mkdir(parents=True)
        (lists / "sources").write_text(f"deb-src {mirror} main\n")
        support.run(*apt, "update")
    uri = re.search(r"'(\S+\.orig\.tar\.\w+)'",
                    support.run(*apt, "source", "--print-uris", package, cwd=folder).stdout)[1]
    support.run("/usr/lib/apt/apt-helper", "download-file", uri, folder / "tarball")
    support.run("tar", "xf", "tarball", cwd=folder)
    return next(path for path in folder.iterdir() if path.is_dir())


def project_tallies(package, folder):
    source = unpack(package, folder)
    support.run("gcc", "-O2", "-c", launch.WORKLOADS / "forgetful.c", cwd=folder)
    flags = f"-O1 -g -w {folder}/forgetful.o -Wl,--wrap=free,--wrap=_ZdlPv,--wrap=_ZdlPvm," \
            "--wrap=_ZdaPv"
    commands = support.run("bash", "-ec", PROJECTS[package], cwd=source, timeout=launch.TIME_LIMIT,
                           env=support.environment(CC=f"gcc {flags}", CXX=f"g++ {flags}")).stdout
    plain, forgetful = verdicts.Tally(), verdicts.Tally()
    for place, *argv in map(str.split, commands.splitlines()):
        with contextlib.chdir(source / place):
            left = plain.add(argv, verdicts.by_addresses)
            # The program frees all that comes from any other site, so that can only be forgotten.
            forgetful.add(argv, verdicts.by_addresses, lambda site: site not in left,
                          FORGET_ONE_IN=FORGET_ONE_IN)
    return {package: plain, f"{package}, forgetting one free in {FORGET_ONE_IN}": forgetful}


def generated_tallies(folder):
    tally = verdicts.Tally()
    with contextlib.chdir(folder):
        for seed in SEEDS:
            tally.add([leaky_programs.build(seed, folder)], verdicts.by_site_function,
                      leaky_programs.write(seed)[1].__contains__)
    return {"generated": tally}


def agreement(plan, targets):
    """`heaptally check` against the verdicts of valgrind and LeakSanitizer"""
    tallies = {}
    for name in filter(plan.wants, ROWS):
        with launch.scratch() as folder:
            tallies |= project_tallies(name, folder) if name in PROJECTS \
                else generated_tallies(folder)
    tables.table("Objects.", ["Programs", "runs", "lost directly for both", "of those, found",
                              "reported, and lost for neither", "of those, not known to be lost"],
                 [[name, *map(str, (tally.runs, tally.agreed, tally.found, tally.only_ours,
                                    tally.invented))]
                  for name, tally in tallies.items()])
    for name, tally in tallies.items():
        for kind, sites in ("Missed", tally.missed_sites), ("Invented", tally.invented_sites):
            if sites:
                print(f"{kind} in {name}: {sites}\n")
        if tally.agreed:
            targets.at_least(f"Found: {name}", plan.build, tally.found / tally.agreed, 0.99,
                             tables.ratio)
    targets.at_most("Reported, lost for neither, and not known to be lost", plan.build,
                    sum(tally.invented for tally in tallies.values()), 0, str)
