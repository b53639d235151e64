"""Small services on other people's packages. Each has one mistake, unless HEALTHY is set."""
import asyncio
import functools
import os
import sys
import threading
import time

HEALTHY = "HEALTHY" in os.environ


def forever(step):
    for number in range(10**9):
        step(number)
        time.sleep(0.01)


def shop():
    """For gunicorn. Each worker sends itself requests."""
    import flask
    app = flask.Flask("shop")
    app.config["RECENT"] = []

    @app.post("/order")
    def take_order():
        app.config["RECENT"].append(flask.request.get_json())
        if HEALTHY:
            del app.config["RECENT"][:-50]
        return {"ok": True}

    def send(number):
        lines = [{"sku": f"{number}-{i}", "note": "n" * 60} for i in range(60)]
        app.test_client().post("/order", json={"lines": lines})

    threading.Thread(target=forever, args=[send], daemon=True).start()
    return app


def with_sqlalchemy():
    from sqlalchemy import Column, Integer, String, create_engine, orm

    class Event(orm.declarative_base()):
        __tablename__ = "events"
        id, body = Column(Integer, primary_key=True), Column(String)

    engine = create_engine("sqlite://")
    Event.metadata.create_all(engine)
    session = orm.Session(engine, autoflush=False)

    def log_events(number):
        session.add_all([Event(body=f"event {number} {i}" * 10) for i in range(25)])
        if HEALTHY:
            session.rollback()

    forever(log_events)


def with_django():
    import django.conf
    import django.dispatch
    import django.template
    django.conf.settings.configure()
    django.setup()
    saved, engine = django.dispatch.Signal(), django.template.Engine()

    def show_page(number):
        page = engine.from_string("{% for i in items %}<li>{{ i }}</li>{% endfor %}" * 8)

        def refresh(**_):
            return page.render(django.template.Context({"items": [number]}))

        saved.connect(refresh, weak=HEALTHY)
        refresh()

    forever(show_page)


def with_lxml():
    from lxml import etree

    @functools.lru_cache(maxsize=32 if HEALTHY else None)
    def parse_invoice(number):
        return etree.fromstring(f"<invoice>{f'<line n={str(number)!r}>text</line>' * 60}</invoice>")

    forever(parse_invoice)


def with_logging():
    import logging.handlers

    def handle_job(number):
        log = logging.getLogger(f"job.{number}")
        log.addHandler(logging.handlers.MemoryHandler(1000))
        for step in range(30):
            log.warning("step %d of %s", step, {"job": number})

    forever(handle_job)


def with_asyncio():
    async def await_reply(number):
        request = [f"field {i} of {number}" for i in range(400)]
        await asyncio.Event().wait()
        return request

    async def serve():
        waiting = set()
        for number in range(10**9):
            waiting.add(asyncio.create_task(await_reply(number)))
            await asyncio.sleep(0.01)

    asyncio.run(serve())


def with_pandas():
    """A batch job."""
    import pandas

    def pair_orders(orders):
        return orders.merge(orders, on="customer")

    orders = pandas.DataFrame({"customer": [i % 100 for i in range(20000)], "price": 1.0})
    print(len(pair_orders(orders)))


if __name__ == "__main__":
    globals()[f"with_{sys.argv[1]}"]()
