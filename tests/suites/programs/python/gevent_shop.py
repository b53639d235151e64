"""usage: gevent_shop.py PORT. A WSGI service on gevent's own server."""
from gevent import monkey

monkey.patch_all()

import json  # noqa: E402
import sys  # noqa: E402

import gevent  # noqa: E402
from gevent import event, local, pool, pywsgi, queue  # noqa: E402
from planting import payload, sites_of  # noqa: E402

OUTGOING, INBOX, NOTES = queue.Queue(), queue.Queue(), queue.Queue()
WORKERS, READY, FINISHED, context = pool.Group(), event.AsyncResult(), [], local.local()


def batch():
    pending = []
    while True:
        pending.append(INBOX.get())


def take_notes():
    context.notes = []
    while True:
        context.notes.append(NOTES.get())


def poll(body):
    gevent.sleep(1e6)


def remind(text):
    pass


# answer: gevent_shop\.OUTGOING\b
def site_queue():
    OUTGOING.put(payload())


# answer: ^pending in batch\(\)
def site_greenlets_local():
    INBOX.put(payload())


# answer: context.*notes
def site_gevent_local():
    NOTES.put(payload())


# answer: gevent_shop\.WORKERS\b
def site_group():
    WORKERS.spawn(poll, payload())


# answer: gevent_shop\.READY\b
def site_links():
    text = payload()
    READY.rawlink(lambda _: text)


# answer: gevent_shop\.FINISHED \(.* -> Greenlet
def site_results():
    FINISHED.append(gevent.spawn(str, payload()))


# answer: -> Greenlet|body in poll
def site_sleeping_greenlets():
    gevent.spawn(poll, payload())


# answer: (?i)timer|Greenlet
def site_timers():
    gevent.spawn_later(1e6, remind, payload())


def application(environment, start_response):
    for site in sites_of(globals()) if environment["PATH_INFO"] == "/plant" else []:
        site()
    parts = [gevent.spawn(json.dumps, list(range(50))) for _ in range(5)]
    start_response("200 OK", [])
    return [part.get().encode() for part in parts]


gevent.spawn(batch)
gevent.spawn(take_notes)
pywsgi.WSGIServer(("127.0.0.1", int(sys.argv[1])), application, log=None).serve_forever()
