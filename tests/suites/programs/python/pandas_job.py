"""usage: pandas_job.py PORT. Analyses made-up tables on request."""
import functools
import http.server
import io
import sys

import numpy
import pandas
from planting import payload, sites_of

FRAMES, HEADS, GROUPS = [], [], {}
LOG = pandas.DataFrame({"value": numpy.ones(1)})
NOTES = pandas.Series([], dtype=object)


class Model:
    def __init__(self):
        self.scores = {}


MODEL = Model()


def table(rows=500):
    return pandas.DataFrame({"key": numpy.arange(rows) % 7, "value": numpy.random.rand(rows)})


@functools.cache
def load(day):
    return pandas.read_csv(io.StringIO("a,b\n" + f"{day},2.5\n" * 500))


# answer: pandas_job\.FRAMES \(.* -> DataFrame
def site_frames(results):
    FRAMES.append(table())


# answer: pandas_job\.HEADS \(
def site_views_of_large_arrays(results):
    HEADS.append(pandas.Series(numpy.ones(5000), copy=False).iloc[:2])


# answer: pandas_job\.LOG\b
def site_concatenated(results):
    global LOG
    LOG = pandas.concat([LOG, table()[["value"]]], ignore_index=True)


# answer: pandas_job\.NOTES\b
def site_column_of_objects(results):
    NOTES.loc[len(NOTES)] = payload()


# answer: pandas_job\.GROUPS \(
def site_groupings(results):
    GROUPS[len(GROUPS)] = table().groupby("key")


# answer: lru_cache of pandas_job\.load
def site_cached_files(results):
    load(load.cache_info().currsize)


# answer: MODEL\.scores \(.* -> Series
def site_attribute(results):
    MODEL.scores[len(MODEL.scores)] = table()["value"].rolling(3).mean()


# answer: ^results in (main\(\)|the closure)
def site_local(results):
    results.append(table().to_numpy())


def main():
    results = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            for site in sites_of(globals()) if self.path == "/plant" else []:
                site(results)
            body = table().groupby("key").describe().to_json() if self.path == "/work" else "."
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

    http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()


main()
