"""What the programs with planted leaks share.

Each leak is made by a function site_NAME. The comment above it gives a pattern for its holder.
"""
import itertools
import sys

NUMBERS = itertools.count()


def payload():
    """A small object of a kind that Python does not recycle, so its stack is the site's."""
    return str(next(NUMBERS)).rjust(400)


def sites_of(names):
    return [value for name, value in list(names.items()) if name.startswith("site_")]


def wait_for_scan():
    print("ready", flush=True)
    sys.stdin.read()
