"""How many different users saw each page, from events in JSONL."""

import mloop


def mapper(offset, event):
    if event["type"] == "view" and not event["user"]["bot"]:
        yield event["url"].split("?")[0], event["user"]["id"]


def reducer(page, users):
    yield page, len(set(users))


job = mloop.Job(mapper, reducer, reader="jsonl")
