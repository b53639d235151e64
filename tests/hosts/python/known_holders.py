"""Keeps objects in each way that Python has, while two threads go on making and dropping others."""
import array
import asyncio
import collections
import contextvars
import ctypes
import dataclasses
import functools
import gc
import json
import logging
import os
import queue
import threading
import types
import weakref
from xml.etree import ElementTree

from planting import payload, sites_of, wait_for_scan

COUNT = 400


class Ticket:
    def __init__(self, text):
        self.owner, self.text = None, text


class Desk:
    backlog = []

    def __init__(self):
        self.done = []

    @functools.lru_cache(maxsize=None)
    def total(self):
        return 0


class Compact:
    __slots__ = "name", "notes"


class Shelf(list):
    pass


@dataclasses.dataclass
class Link:
    text: str
    rest: object


TICKETS, BY_NUMBER, SEEN, ERRORS = [], {}, set(), []
ORDERED, WAITING, JOBS = collections.OrderedDict(), collections.deque(), queue.SimpleQueue()
DESK, OPENED, COMPACT, SHELF = Desk(), Desk(), Compact(), Shelf()
SETTINGS = types.SimpleNamespace(plugins={"audit": [], "s3cret token": []})
WEAK, PER_THREAD, TRAIL = weakref.WeakSet(), threading.local(), contextvars.ContextVar("trail")
DOCUMENT, CHAIN, REPORT = ElementTree.Element("log"), None, functools.partial(print, [])
BY_USER, SPARE, BUFFERS, STATS, OWNERS = collections.defaultdict(list), [], [], [], [[], []]
WATCHERS = (ctypes.c_void_p * COUNT)()


# answer: ^known_holders\.TICKETS \(list of 400\) -> Ticket$
def site_global_list():
    TICKETS.append(Ticket(payload()))


# answer: ^known_holders\.BY_NUMBER \(dict of 400\) -> str$
def site_global_dict():
    BY_NUMBER[len(BY_NUMBER)] = payload()


# answer: ^known_holders\.SEEN \(set of 400\) -> str$
def site_global_set():
    SEEN.add(payload())


# answer: ^known_holders\.ORDERED \(OrderedDict of 400\)
def site_ordered_dict():
    ORDERED[payload()] = None


# answer: ^known_holders\.WAITING \(deque of 400\)
def site_deque():
    WAITING.append(payload())


# answer: ^known_holders\.JOBS\b
def site_simple_queue():
    JOBS.put(payload())


# answer: ^known_holders\.Desk\.backlog \(
def site_class_attribute():
    DESK.backlog.append(payload())


# answer: ^known_holders\.DESK\.done \(
def site_instance_attribute():
    DESK.done.append(payload())


# answer: ^known_holders\.OPENED\.done \(
def site_instance_with_a_real_dict():
    vars(OPENED)["done"].append(payload())


# answer: ^known_holders\.COMPACT\.notes \(
def site_slot():
    COMPACT.notes.append(payload())


# answer: ^known_holders\.SHELF \(Shelf of 400\)
def site_list_subclass():
    SHELF.append(payload())


# answer: ^known_holders\.SETTINGS\.plugins\['audit'\] \(
def site_literal_key():
    SETTINGS.plugins["audit"].append(payload())


# answer: ^known_holders\.SETTINGS\.plugins\[\.\.\.\] \(
def site_private_key():
    SETTINGS.plugins["s3cret token"].append(payload())


# answer: ^known_holders\.BY_USER \(defaultdict of 20\) -> list$
def site_many_lists():
    BY_USER[len(TICKETS) % 20].append(payload())


def make_counter():
    first, remembered, last = 1, [], 2

    def count(value):
        remembered.append(value)
        return first + last
    return count


COUNTER = make_counter()


# answer: ^remembered in the closure of known_holders\.(make_counter\.)?count \(
def site_closure():
    COUNTER(payload())


def collect(value, into=[]):
    into.append(value)


# answer: ^default argument of known_holders\.collect \(
def site_default_argument():
    collect(payload())


@functools.lru_cache(maxsize=10 * COUNT)
def look_up(text):
    return len(text)


# answer: ^lru_cache of known_holders\.look_up\b
def site_lru_cache():
    look_up(payload())


# answer: ^lru_cache of known_holders\.Desk\.total .* -> Desk$
def site_cached_method():
    desk = Desk()
    desk.done = payload() * 4
    desk.total()


# answer: ^known_holders\.collect\.calls \(
def site_function_attribute():
    collect.calls.append(payload())


# answer: ^known_holders\.REPORT\.args
def site_partial():
    REPORT.args[0].append(payload())


# answer: ^known_holders\.PER_THREAD\.stash \(
def site_thread_local():
    PER_THREAD.stash.append(payload())


# answer: ^known_holders\.TRAIL \(
def site_context_variable():
    TRAIL.get().append(payload())


# answer: ^known_holders\.OWNERS\[\.\.\.\] \(
def site_also_weakly_held():
    ticket = Ticket(payload())
    OWNERS[0].append([[ticket]])


# answer: ^logging\.Logger\.manager\.loggerDict.*\.handlers \(list of 400\)
def site_log_handlers():
    handler = logging.NullHandler()
    handler.text = payload() * 4
    logging.getLogger("shop.orders").handlers.append(handler)


# answer: ^known_holders\.DOCUMENT \(Element\) -> Element$
def site_extensions_tree():
    ElementTree.SubElement(DOCUMENT, "line").text = payload()


# answer: ^known_holders\.BUFFERS \(list of 400\) -> array$
def site_extensions_buffer():
    BUFFERS.append(array.array("b", bytes(2000)))


# answer: ^known_holders\.STATS \(list of 400\) -> stat_result$
def site_hidden_fields():
    STATS.append(os.stat("."))


# answer: ^known_holders\.CHAIN\b
def site_linked_list():
    global CHAIN
    CHAIN = Link(payload(), CHAIN)


# answer: ^known_holders\.WATCHERS \(c_void_p_Array_400\) -> SimpleNamespace$
def site_pointer_into_an_object():
    """As an event loop in C keeps a timer, which has a reference to itself."""
    timer = types.SimpleNamespace(text=payload() * 4)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(timer))
    WATCHERS[len(TICKETS) - 1] = id(timer) + 16


def fail(body):
    raise ValueError


def catch(body):
    try:
        fail(body)
    except ValueError as error:
        return error


# answer: ^known_holders\.ERRORS \(list of 400\) -> ValueError -> body in (fail|catch)\(\)$
def site_traceback():
    ERRORS.append(catch(payload() * 4))


def gather():
    kept = []
    while True:
        kept.append((yield))


GATHERER = gather()


# answer: ^kept in gather\(\) \(
def site_generator():
    GATHERER.send(payload())


# answer: ^batch in work\(\) \(
def site_running_thread(batch=None):
    if batch is not None:
        batch.append(payload())


# answer: ^inbox in consume\(\) \(
def site_task(inbox=None):
    if inbox is not None:
        inbox.append(payload())


async def handle(body):
    await asyncio.sleep(1e6)


# answer: \._scheduled .* -> body in handle\(\)$
def site_stuck_tasks(is_in_loop=False):
    if is_in_loop:
        asyncio.ensure_future(handle(payload() * 4))


# answer: ^\[uncollected cycle\]$
def site_cycle():
    ticket = Ticket(payload())
    ticket.owner = [ticket]


# answer: ^lost$
def site_missing_release():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(payload()))


# answer: ^lost$
def site_missing_release_of_a_container():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(Ticket(payload())))


# answer: ^lost$
def site_missing_release_after_a_list(spare=None):
    if spare is not None:
        spare.append(payload())
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(spare[-1]))


def work(ready):
    batch = []
    for _ in range(COUNT):
        site_running_thread(batch)
    ready.release()
    threading.Event().wait()


async def consume(ready):
    inbox = []
    for _ in range(COUNT):
        site_task(inbox)
    ready.release()
    await asyncio.sleep(1e6)


async def spawn(ready):
    for _ in range(COUNT):
        site_stuck_tasks(True)
    await asyncio.sleep(0)
    ready.release()
    await asyncio.sleep(1e6)


def churn():
    while True:
        json.loads(json.dumps([{"number": str(number)} for number in range(100)]))
        threading.Event().wait(0.001)


def start(target, *arguments):
    threading.Thread(target=target, args=arguments, daemon=True).start()


def main():
    gc.disable()
    COMPACT.notes, collect.calls, PER_THREAD.stash = [], [], []
    TRAIL.set([])
    next(GATHERER)
    ready = threading.Semaphore(0)
    for target in work, lambda r: asyncio.run(consume(r)), lambda r: asyncio.run(spawn(r)):
        start(target, ready)
        ready.acquire()
    for _ in range(COUNT):
        for site in sites_of(globals()):
            site()
    WEAK.update(nest[0][0] for nest in OWNERS[0])
    SPARE.extend([None] * 3 * COUNT)  # so that it keeps the room, and the pointers, of what it pops
    for _ in range(COUNT):
        site_missing_release_after_a_list(SPARE)
    for _ in range(COUNT):
        SPARE.pop()
    start(churn)
    start(churn)
    wait_for_scan()
    os._exit(0)


main()
