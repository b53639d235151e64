"""The installed man pages, read with man, and completion, typed into real shells."""
import contextlib
import os
import pty
import re
import select
from pathlib import Path

import pytest

from support import TIME_LIMIT, environment, heaptally, install_under, run, started

# Ctrl-T prints the line as completion has left it.
SHELLS = {
    "bash": (["bash", "--noprofile", "--rcfile", "../.bashrc", "-i"], r"""
        XDG_DATA_DIRS={share}
        source /usr/share/bash-completion/bash_completion
        bind -x '"\C-t": echo "<<$READLINE_LINE>>"'
        """),
    "zsh": (["zsh", "--no-globalrcs", "-i"], r"""
        fpath=({share}/zsh/site-functions $fpath)
        autoload -U compinit && compinit -u -D
        show() {{ print -r -- "<<$BUFFER>>" }}
        zle -N show; bindkey -e; bindkey '^T' show
        """),
}


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    return install_under(tmp_path_factory.mktemp("stage")) / "share"


@pytest.fixture(scope="module")
def helps():
    commands = re.findall(r"^  ([a-z]+)  ", heaptally("--help").stdout, re.MULTILINE)
    assert len(commands) > 10
    return {command: heaptally(command, "--help").stdout for command in commands}


def flags_in(help_text):
    return re.findall(r"^  (?:-\w, |    )(--[\w-]+)", help_text.split("\nExamples:")[0], re.M)


def man(share, page):
    done = run("man", "--warnings", "-M", share / "man", page,
               env=environment(LC_ALL="C.UTF-8", MANWIDTH=1000))
    assert not done.stderr
    return " ".join(done.stdout.split())


def test_each_commands_page_says_all_that_its_help_does(share, helps):
    overview = man(share, "heaptally")
    for command, text in helps.items():
        assert f"heaptally-{command}(1)" in overview
        page = man(share, f"heaptally-{command}")
        for part in re.split(r"^Usage:|^\S.*:$|^$", text, flags=re.MULTILINE):
            assert " ".join(part.split()) in page


def test_the_librarys_page_has_every_setting_of_the_manual(share, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/settings.md").read_text()
    documented = set(re.findall(r"^\| `([A-Z_]+)` \|", manual, re.MULTILINE))
    page = man(share, "libheaptally")
    assert set(re.findall(r"HEAPTALLY_(\w+)", page)) == documented and "Default: 512K" in page


@contextlib.contextmanager
def completer(shell, share):
    """Gives a function that types a line and Tab, and returns what the line became."""
    argv, start_up = SHELLS[shell]
    Path(f".{shell}rc").write_text(start_up.format(share=share) + "PS1='ready: '\n")
    Path("work/dumps").mkdir(parents=True)
    Path("work/before.pb.gz").touch()
    Path("work/dump.txt").touch()
    terminal, shells_end = pty.openpty()

    def read_until(pattern):
        seen = ""
        while not (match := re.search(pattern, seen)):
            assert select.select([terminal], [], [], TIME_LIMIT)[0], seen
            seen += os.read(terminal, 65536).decode(errors="replace")
        assert not re.search("not found|_arguments:|_heaptally:|bash: ", seen), seen
        return match

    def complete(line):
        os.write(terminal, f"\x15heaptally {line}\t\x14".encode())
        return read_until("<<heaptally (.*)>>(?s:.*)" + "ready: " * (shell == "bash"))[1]

    env = environment(HOME=Path.cwd(), ZDOTDIR=Path.cwd(), TERM="xterm")
    with started("sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(shells_end), *argv, env=env,
                 cwd="work"), open(terminal), open(shells_end):
        read_until("ready: ")
        yield complete


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(shell, share, helps):
    with completer(shell, share) as complete:
        for typed, expected in {
            "symb": "symbolize ",
            "--vers": "--version ",
            "help conv": "help convert ",
            "top bef": "top before.pb.gz ",
            "top --json -n 5 bef": "top --json -n 5 before.pb.gz ",
            "top -n bef": "top -n bef",
            "top -t alloc_s": "top -t alloc_space ",
            "top --type=inuse_o": "top --type=inuse_objects ",
            "diff before.pb.gz --js": "diff before.pb.gz --json ",
            "convert --to call": "convert --to callgrind ",
            "convert -o bef": "convert -o before.pb.gz ",
            "rate bef": "rate bef",
            "run --ledger du": "run --ledger dumps/",
            "run --rate 1 sha512s": "run --rate 1 sha512sum ",
            "run --rate=1 --serve :80 -- sha512s": "run --rate=1 --serve :80 -- sha512sum ",
            "run -- cat bef": "run -- cat before.pb.gz ",
            "run cat --thread-n": "run cat --thread-n",
        }.items():
            assert complete(typed) == expected
        for command, text in helps.items():
            flags = flags_in(text)
            for flag in flags:
                if sum(other.startswith(flag) for other in flags) == 1:
                    line = f"{command} {flag}"
                    assert complete(line) in (line + " ", line + "=")
