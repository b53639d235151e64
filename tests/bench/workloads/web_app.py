"""A Flask application that answers requests for pages and for JSON, with no socket."""
import flask

app = flask.Flask(__name__)
ITEMS = [{"number": number, "name": f"item {number}", "price": number / 7} for number in range(30)]
PAGE = app.jinja_env.from_string(
    "<ul>{% for item in items %}<li>{{ item.name }}: {{ item.price|round(2) }}{% endfor %}</ul>")


@app.route("/page/<int:count>")
def page(count):
    return PAGE.render(items=ITEMS[:count])


@app.route("/orders", methods=["POST"])
def order():
    return flask.jsonify([ITEMS[number] for number in flask.request.get_json()["numbers"]])


client = app.test_client()
for request in range(2000):
    assert client.get(f"/page/{request % 30}?session={request}").status_code == 200
    assert client.post("/orders", json={"numbers": list(range(request % 30))}).status_code == 200
