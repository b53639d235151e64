"""Marks a scan of a Python program with planted leaks against the answers in its source."""
import re
from collections import Counter, defaultdict

from support import heaptally_json

RIGHT_SHARE = 0.9


def answers_in(source):
    return {site: answer for answer, site in
            re.findall(r"# answer: (.*)\ndef (site_\w+)\(", source.read_text())}


def holder_text(holder):
    return (holder["root"] + (f" ({holder['size']})" if holder["size"] else "")
            + (f" -> {holder['chain']}" if holder["chain"] else ""))


def findings_in(*arguments):
    """For each site_ function, the bytes under each holder or other finding."""
    report = heaptally_json("holders", *arguments, "--focus", r"^site_", "--show", r"^site_")
    found = defaultdict(Counter)
    for row in report["rows"]:
        site = found[re.match(r"\w+", row["name"])[0]]
        site.update({holder_text(holder): holder["bytes"] for holder in row["holders"]})
        site.update({doubt["reason"]: doubt["bytes"] for doubt in row["doubts"]})
        site["lost"] += row["lost"]
    return found


def misses(found, answers, by_largest=False):
    """The sites of which less than 90% has the right finding, or whose largest finding is wrong.
    Each comes with its commonest two."""
    def is_right(site):
        if by_largest:
            return any(re.search(answers[site], text) for text, _ in found[site].most_common(1))
        right = sum(size for text, size in found[site].items() if re.search(answers[site], text))
        return right > RIGHT_SHARE * found[site].total()
    return {site: found[site].most_common(2) for site in answers if not is_right(site)}
