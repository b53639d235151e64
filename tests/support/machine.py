"""What the tests in the machine of ./dev test-vm share. They use the installed packages."""
import json
import time

from manual_pages import code_block
from support import run, wait_for


def sh(script, status=0, **options):
    return run("sh", "-ec", script, status=status, **options)


def recipe(heading, language, number=0):
    return code_block("install.md", heading, language, number)


def report(*arguments):
    return json.loads(run("heaptally", *arguments, "--json").stdout)


def eventually(condition, what):
    return wait_for(lambda: condition() or time.sleep(0.5), what)
