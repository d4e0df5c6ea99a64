"""A Flask application with a bounded cache. With LEAK set, it also keeps every visit."""
import functools
import gc
import os

import flask

app = flask.Flask(__name__)
SESSIONS = {}
gc.collect()  # so that a worker has copied its parent's pages before it is watched


class Visit:
    def __init__(self, path):
        self.path = path
        self.notes = [f"{path} {number}" for number in range(20)]


@functools.lru_cache(maxsize=100)
def page(number):
    return f"{number}" * 300


@app.route("/<int:number>")
def index(number):
    Visit("dropped")
    visit = Visit(flask.request.path)  # kept here
    if os.environ.get("LEAK"):
        SESSIONS[number] = visit
    return page(number)
