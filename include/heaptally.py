"""Labels for a Python program that runs under heaptally. Without it, they do nothing.

    with heaptally.label(tenant=name):
        await handle(request)

Labels follow contextvars: a task keeps its own across `await`, and the tasks that it creates
inherit them. The library keeps labels by thread, so this module shows it the right ones whenever
the thread turns to another task.
"""
import asyncio
import contextlib
import contextvars
import ctypes
import threading
import types
import warnings
from typing import Any, Awaitable, Generator, Iterator, TypeVar

__all__ = ["label", "labelled"]

_Result = TypeVar("_Result")
_Pairs = tuple[tuple[bytes, bytes], ...]


class _Thread(threading.local):
    shown: _Pairs = ()  # what the library has been told
    is_stepping = False  # inside `labelled`


_thread = _Thread()
_wanted: contextvars.ContextVar[_Pairs] = contextvars.ContextVar("heaptally", default=())
_library = ctypes.PyDLL(None)
_is_profiled = hasattr(_library, "heaptally_label_push")


def _show(pairs: _Pairs) -> None:
    if _is_profiled and pairs is not _thread.shown:
        for _ in _thread.shown:
            _library.heaptally_label_pop()
        for key, value in pairs:
            _library.heaptally_label_push(key, value)
        _thread.shown = pairs


def _adding(labels: dict[str, object]) -> _Pairs:
    added = {key.encode(): str(value).encode(errors="replace") for key, value in labels.items()}
    return tuple((dict(_wanted.get()) | added).items())


def _would_leak_to_other_tasks() -> bool:
    loop = asyncio._get_running_loop()
    return not (loop is None or isinstance(loop, asyncio.BaseEventLoop) or _thread.is_stepping)


@contextlib.contextmanager
def label(**labels: object) -> Iterator[None]:
    """Labels what the block allocates, in this thread or asyncio task."""
    if _is_profiled and _would_leak_to_other_tasks():
        warnings.warn("on this event loop, label() works only inside labelled()", stacklevel=3)
        yield
        return
    outer, inner = _wanted.get(), _adding(labels)
    _wanted.set(inner)
    _show(inner)
    try:
        yield
    finally:
        # An abandoned coroutine is closed in whichever context happens to collect it.
        if _wanted.get() is inner:
            _wanted.set(outer)
            _show(outer)


@types.coroutine
def _step(awaitable: Awaitable[_Result], pairs: _Pairs) -> Generator[Any, Any, _Result]:
    steps = awaitable.__await__()
    resume: Any = steps.send
    value: Any = None
    while True:
        outer, shown, was_stepping = _wanted.get(), _thread.shown, _thread.is_stepping
        _wanted.set(pairs)
        _show(pairs)
        _thread.is_stepping = True
        try:
            request = resume(value)
        except StopIteration as end:
            result: _Result = end.value
            return result
        finally:
            pairs, _thread.is_stepping = _wanted.get(), was_stepping
            _wanted.set(outer)
            _show(shown)
        try:
            resume, value = steps.send, (yield request)
        except BaseException as error:  # such as a cancellation, which is the awaitable's to handle
            resume, value = steps.throw, error


async def labelled(awaitable: Awaitable[_Result], /, **labels: object) -> _Result:
    """Awaits with these labels, on any event loop: uvloop's and trio's too."""
    return await _step(awaitable, _adding(labels))


def _follow_asyncio() -> None:
    """asyncio runs every step of a task through this method, and offers no hook for it."""
    run = asyncio.Handle._run

    def run_with_labels(handle: Any) -> None:
        shown = _thread.shown
        _show(handle._context.get(_wanted, ()))
        try:
            run(handle)
        finally:
            _show(shown)

    setattr(asyncio.Handle, "_run", run_with_labels)


if _is_profiled:
    _follow_asyncio()
