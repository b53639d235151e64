"""Allocates from deep stacks of Python code: it copies and prints a module's syntax tree."""
import argparse
import ast
import copy

with open(argparse.__file__) as source:
    tree = ast.parse(source.read())
for _ in range(3):
    assert "class ArgumentParser" in ast.unparse(copy.deepcopy(tree))
