"""The number of English posts with each hashtag, and their likes."""

import json
import re

import mloop


def mapper(offset, line):
    try:
        post = json.loads(line)
    except json.JSONDecodeError:
        mloop.increment("unreadable")
        return
    if post.get("lang") == "en":
        for tag in re.findall(r"#(\w+)", post["text"]):
            yield tag.lower(), (1, post["likes"])


def reducer(tag, values):
    values = list(values)
    yield tag, (sum(posts for posts, _ in values), sum(likes for _, likes in values))


job = mloop.Job(mapper, reducer, combiner=reducer)
