"""A Flask site, for gunicorn with --preload."""
import collections
import logging
import logging.handlers
import threading

import flask
from planting import payload, sites_of

app = flask.Flask(__name__)
app.config["SEEN"] = set()
app.logger.setLevel(logging.INFO)
app.logger.handlers = [logging.handlers.MemoryHandler(10**6, logging.CRITICAL)]
SESSIONS, FAILURES, HITS = {}, [], collections.Counter()
context = threading.local()


# answer: flask_shop\.CATALOGUE \(
def site_loaded_by_the_master(count=0):
    return [payload() for _ in range(count)]


CATALOGUE = site_loaded_by_the_master(2000)


# answer: flask_shop\.SESSIONS \(
def site_sessions():
    SESSIONS[len(SESSIONS)] = payload()


# answer: app\.config\['SEEN'\] \(
def site_config():
    app.config["SEEN"].add(payload())


# answer: handlers.*\.buffer \(
def site_log_records():
    app.logger.info(payload())


# answer: flask_shop\.context\.trail \(
def site_thread_local():
    vars(context).setdefault("trail", []).append(payload())


# answer: flask_shop\.FAILURES \(
def site_exceptions():
    try:
        flask.abort(404, payload())
    except Exception as error:
        FAILURES.append(error.with_traceback(None))


# answer: flask_shop\.HITS \(
def site_metric_labels():
    HITS[payload()] += 1


# answer: jinja_env\.globals \(
def site_template_globals():
    app.jinja_env.globals[payload()] = 1


@app.route("/plant")
def plant():
    for site in sites_of(globals()):
        site()
    return "planted"


@app.route("/work")
def work():
    return flask.jsonify([{"number": number, "name": str(number)} for number in range(200)])
