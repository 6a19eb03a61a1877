"""Some routes need more than their schemas can say, and would refuse every random request at their first check."""

import itertools
import os
import random

import schemathesis

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds{}"
STACKS = "shop.Main.run;shop.Cart.price 3\n"
RULE = {"selector": "{}", "types": ["cpu"]}
DASHBOARD = {"formatVersion": 1, "title": "Made up", "from": "now-1h", "to": "now", "variables": [], "panels": []}

# A sound request: its path parameters, query and body.
SOUND = {
    "POST /api/v1/import": ({}, {"service": "imported"}, STACKS),
    "POST /ingest": ({}, {"name": "pushed"}, STACKS),
    "POST /pyroscope/ingest": ({}, {"name": "pushed"}, STACKS),
    "POST /v1development/profiles": ({}, {}, {}),
    "POST /api/v1/rules": ({}, {}, RULE),
    "POST /api/v1/rules/preview": ({}, {}, RULE),
    "PUT /api/v1/rules/{id}": ({"id": 1}, {}, RULE),
    "POST /api/v1/tokens": ({}, {}, {"name": "made-up", "scope": "read"}),
    "POST /api/v1/dashboards": ({}, {}, DASHBOARD),
    "PUT /api/v1/dashboards/{id}": ({"id": "cpu"}, {}, {"revision": 1, "dashboard": DASHBOARD}),
    "PUT /api/v1/sampling": ({}, {}, {"service": "spare", "sampling": "off"}),
    "PUT /api/v1/services/{name}/repository": ({"name": "shop"}, {}, {"url": "https://github.com/acme/shop"}),
    "DELETE /api/v1/services/{name}/repository": ({"name": "shop"}, {}, None),
    "DELETE /api/v1/services/{name}/attach-refusal": ({"name": "refused"}, {}, None),
    "GET /api/v1/growth": ({}, {"query": "inuse_space"}, None),
    "GET /api/v1/explain": ({}, {"query": 'cpu{service_name="shop"}', "from": "now-15m"}, None),
    "GET /api/v1/endpoints/slow": ({}, {"query": 'wall{service_name="cart",endpoint="GET /cart"}'}, None),
    "PUT /api/v1/services/{name}/findings/{id}/mute": ({"name": "shop", "id": 1}, {}, {}),
    "DELETE /api/v1/services/{name}/findings/{id}/mute": ({"name": "shop", "id": 1}, {}, None),
    "POST /api/v1/services/{name}/notes": ({"name": "shop"}, {}, {"text": "Deployed"}),
    "DELETE /api/v1/services/{name}/notes/{id}": ({"name": "shop", "id": 1}, {}, None),
    "PUT /api/v1/channels/{name}": ({"name": "chat"}, {}, {"format": "chat"}),
    "POST /api/v1/channels/{name}/test": ({"name": "chat"}, {}, None),
    "GET /pyroscope/render": ({}, {"query": CPU}, None),
    "GET /pyroscope/render-diff": ({}, {"leftQuery": CPU, "rightQuery": CPU}, None),
}

turns = {label: itertools.cycle([True, False]) for label in SOUND}
chooser = random.Random(1)


def with_one_of(generated, sound):
    if not isinstance(generated, dict) or not generated:
        return dict(sound)
    name = chooser.choice(sorted(generated))
    return {**sound, name: generated[name]}


def make_sound(case, label):
    case.path_parameters, query, body = SOUND[label]
    case.query = with_one_of(case.query, query)
    if isinstance(body, str):
        case.body, case.media_type = body, "text/plain"
    elif body is not None:
        case.body, case.media_type = with_one_of(case.body, body), "application/json"


@schemathesis.hook
def before_call(context, case, kwargs):
    """Makes every other request to such a route sound, but for one generated field."""
    label = case.operation.label
    if label in SOUND and next(turns[label]):
        make_sound(case, label)
    # The worker posts to a channel, so none may lead anywhere but to the test's own receiver.
    if label == "PUT /api/v1/channels/{name}" and isinstance(case.body, dict) and isinstance(case.body.get("url"), str):
        case.body = {**case.body, "url": os.environ["CHANNEL_URL"]}


@schemathesis.hook
def after_call(context, case, response):
    if response.status_code < 300:
        with open("succeeded.txt", "a") as file:
            print(case.operation.label, file=file)
