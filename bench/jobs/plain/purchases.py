"""What was spent in each country on each kind of device, from events in JSON."""

import json

import mloop


def mapper(offset, line):
    event = json.loads(line)
    if event["type"] == "purchase":
        spent = sum(item["cents"] * item["count"] for item in event["items"])
        yield (event["user"]["country"], event.get("device", "unknown")), spent


def reducer(key, amounts):
    yield key, sum(amounts)


job = mloop.Job(mapper, reducer, combiner=reducer)
