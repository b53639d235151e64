"""`convert --to dot`, `svg` and `pdf`."""
import json
from pathlib import Path
from xml.etree import ElementTree

from support import environment, heaptally, refusal, run


def folded(name, stacks):
    Path(name).write_text("".join(f"{stack} {amount}\n" for stack, amount in stacks.items()))
    return name


def graph(*words):
    """The boxes and the arrows, as Graphviz reads them."""
    source = heaptally("convert", "--to", "dot", *words).stdout
    drawn = json.loads(run("dot", "-Tjson0", input=source).stdout)
    names = {box["_gvid"]: box["tooltip"] for box in drawn["objects"]}
    return ({box["tooltip"]: box for box in drawn["objects"]},
            {(names[arrow["tail"]], names[arrow["head"]]): arrow for arrow in drawn["edges"]})


def test_boxes_go_by_their_own_cost_and_arrows_by_their_weight():
    boxes, arrows = graph(folded("a", {"main;parse;scan": 600, "main;parse": 100, "main;tiny": 1,
                                       "main;walk;visit;walk;visit": 299}))
    assert set(boxes) == {"main", "parse", "scan", "walk", "visit"}
    assert sorted(boxes, key=lambda name: float(boxes[name]["fontsize"]))[-3:] == \
        ["parse", "visit", "scan"]
    assert boxes["parse"]["label"] == r"parse\n100 (10.0%)\nof 700 (70.0%)"
    assert {ends: arrow["label"].strip() for ends, arrow in arrows.items()} == {
        ("main", "parse"): "700", ("parse", "scan"): "600", ("main", "walk"): "299",
        ("walk", "visit"): "299", ("visit", "walk"): "299"}
    assert float(arrows["main", "parse"]["penwidth"]) > float(arrows["main", "walk"]["penwidth"])


def test_a_large_profile_keeps_its_costliest_functions_joined_up():
    path = folded("a", {f"main;loop;via{n};leaf{n}": 1000 + n for n in range(100)})
    boxes, arrows = graph(path, "--nodes", 12)
    assert set(boxes) == {"main", "loop", *(f"leaf{n}" for n in range(90, 100))}
    assert arrows["loop", "leaf99"]["style"] == "dashed" and "style" not in arrows["main", "loop"]
    assert len(graph(path)[0]) == 40 and len(graph(path, "--nodes", 0)[0]) == 202


def test_a_diff_shows_what_grew_and_what_shrank():
    before = folded("before", {"main;grew": 100, "main;shrank": 300, "main;same": 500})
    after = folded("after", {"main;grew": 700, "main;shrank": 100, "main;same": 500})
    boxes, arrows = graph(after, "--base", before)
    assert {ends: arrow["label"].strip() for ends, arrow in arrows.items()} == {
        ("main", "grew"): "+600", ("main", "shrank"): "-200"}
    assert boxes["grew"]["fillcolor"].split()[0] != boxes["shrank"]["fillcolor"].split()[0]
    assert "--to dot" in refusal("convert", after, "--base", before, "--to", "folded")


def test_names_stay_text_in_the_drawing():
    names = ['a"] b', "operator<", "back\\N\\", "x&lt"]
    path = folded("a", {f"main;{name}": 10 for name in names})
    heaptally("convert", path, "--to", "svg", "-o", "a.svg")
    drawing = ElementTree.parse("a.svg")
    assert set(names) <= {text.text for text in drawing.iterfind(".//{*}text")}
    for _ in range(2):
        heaptally("convert", path, "--to", "pdf", "-o", "a.pdf")
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")


def test_without_graphviz_it_says_so_and_writes_nothing():
    said = refusal("convert", folded("a", {"main": 1}), "--to", "svg", "-o", "a.svg",
                   env=environment(PATH="/nonexistent"))
    assert "graphviz" in said and not Path("a.svg").exists()
