"""The demo and the manual's examples do what the manual says."""
import re
import textwrap

import pytest

from support import BUILD, MIB, ROOT, build_host, environment, flats, profiled, run, started

EXAMPLES = ROOT / "docs/examples"


def example(name):
    return build_host(EXAMPLES / name, f"-L{BUILD}", "-lheaptally", f"-Wl,-rpath,{BUILD}")


def test_the_demo_names_the_leak():
    output = run(ROOT / "dev", "demo", env=environment()).stdout
    first_row = output.partition("function\n")[2].splitlines()[0]
    assert re.match(r" *\+.* grew .* remember_error <- handle_request <- main$", first_row)
    diff, _, why = output.partition("$ heaptally why")
    assert "load_catalogue" not in diff
    assert re.search(r" lost +.*remember_error", why.split("\n\n")[1].splitlines()[0])


def test_periodic():
    with started(example("periodic.c")) as host:
        assert host.stdout.readline() == "64 MiB live, most from load_table\n"
        host.stdin.close()
        assert host.wait() == 0


def test_tenants():
    run(example("tenants.cc"), env=profiled(seed=1))
    rows = flats("tenants.pb.gz", "--by", "tenant", "--focus", "store_upload")
    assert rows == {"acme": 96 * MIB + 1, "bolt": 32 * MIB + 1}


def test_look_closer():
    run(example("look_closer.c"))
    assert flats("closer.pb.gz")["reload_rules"] == 300 * 40


def test_batch_job():
    run(example("batch_job.c"), env=profiled(seed=1))
    assert flats("sorting.pb.gz") == {"sort_input": 80 * MIB}
    assert flats("writing.pb.gz") == {"write_output": 24 * MIB}


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_the_code_on_a_page_is_from_an_example(page):
    sources = "".join(path.read_text() for path in EXAMPLES.glob("*.c*"))
    snippets = re.findall(r"```c(?:\+\+)?\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert snippets
    for snippet in snippets:
        assert snippet in sources or textwrap.indent(snippet, "    ") in sources
