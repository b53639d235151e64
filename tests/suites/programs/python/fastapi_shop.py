"""A FastAPI service, for uvicorn."""
import asyncio
import contextlib
import functools

import fastapi
import pydantic
from planting import payload, sites_of


class Order(pydantic.BaseModel):
    number: int
    note: str


class Hub:
    def __init__(self):
        self.listeners = {}


@contextlib.asynccontextmanager
async def lifespan(app):
    app.state.history, app.state.outgoing = [], asyncio.Queue()
    app.state.inbox, app.state.never = asyncio.Queue(), asyncio.Event()
    batcher = asyncio.create_task(batch(app.state.inbox))
    yield
    batcher.cancel()


app = fastapi.FastAPI(lifespan=lifespan)
hub = Hub()
ORDERS, TASKS = {}, set()


async def batch(inbox):
    pending = []
    while True:
        pending.append(await inbox.get())


@functools.lru_cache(maxsize=None)
def settings_for(tenant):
    return {"tenant": tenant}


async def notify(body):
    await asyncio.sleep(1e6)


async def wait_for_reply(question):
    await app.state.never.wait()


# answer: app\.state.*history
def site_state():
    app.state.history.append(payload())


# answer: ORDERS \(.* -> Order
def site_models():
    ORDERS[len(ORDERS)] = Order(number=1, note=payload())


# answer: lru_cache of fastapi_shop\.settings_for
def site_dependency_cache():
    settings_for(payload())


# answer: outgoing.*\._queue \(
def site_queue():
    app.state.outgoing.put_nowait(payload())


# answer: ^pending in batch\(\)
def site_batcher():
    app.state.inbox.put_nowait(payload())


# answer: TASKS \(
def site_background_tasks():
    TASKS.add(asyncio.create_task(notify(payload())))


# answer: never.*\._waiters \(
def site_waiters():
    asyncio.create_task(wait_for_reply(payload()))


# answer: hub\.listeners \(
def site_listeners():
    listener = asyncio.Queue()
    listener.put_nowait(payload())
    hub.listeners[id(listener)] = listener


# answer: app\.dependency_overrides \(
def site_overrides():
    app.dependency_overrides[functools.partial(len, payload())] = len


@app.get("/plant")
async def plant():
    for site in sites_of(globals()):
        site()
    return "planted"


@app.get("/work")
def work(count: int = 50) -> list[Order]:
    return [Order(number=number, note=str(number)) for number in range(count)]
