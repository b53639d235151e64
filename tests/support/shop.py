"""Runs tests/hosts/shop.c."""
from support import build_host, dumps_in, profiled, run


def shop_dumps(folder, *arguments, program=None, **settings):
    program = program or build_host("shop.c", "-DHEAPTALLY_OPTIONAL")
    run(program, *arguments, env=profiled(out=folder / "%n.pb.gz", **settings))
    return dumps_in(folder)
