"""Asks `go tool pprof` what a profile holds, and heaptally the same in the same form."""
import re

from support import heaptally_json, run


def pprof(*arguments, **options):
    return run("go", "tool", "pprof", *arguments, **options).stdout


def pprof_top(path, kind, *flags):
    """The total, and each function's flat and cum."""
    text = pprof("-top", "-nodefraction=0", "-unit=B", f"-sample_index={kind}", *flags, path)
    total = int(re.search(r" of (-?\d+)B? total", text)[1])
    rows = re.findall(r"^ *(-?\d+)B? +\S+% +\S+% +(-?\d+)B? +\S+% +(.*?)(?: \(\S*inline\))?$", text,
                      re.MULTILINE)
    return total, {name: (int(flat), int(cum)) for flat, cum, name in rows}


def our_top(path, kind, *flags):
    report = heaptally_json("top", "--raw", "--type", kind, *flags, path)
    return report["total"], {row["name"]: (row["flat"], row["cum"]) for row in report["rows"]}


def pprof_tags(path, *flags):
    """For each label, the live bytes under each of its values."""
    text = pprof("-tags", "-unit=B", "-sample_index=inuse_space", *flags, path)
    tags = {}
    for line in text.splitlines():
        if heading := re.match(r" *(\S+): Total ", line):
            values = tags[heading[1]] = {}
        elif row := re.match(r" *([\d.]+)B? \(.*?\): (.*)", line):
            values[row[2]] = round(float(row[1]))
    return tags


def our_tags(path, *flags):
    return {label["key"]: {str(row["value"]): row["total"] for row in label["values"]}
            for label in heaptally_json("tags", *flags, path)["labels"]}
