import json
import re

from mrjob.job import MRJob


class Hashtags(MRJob):
    def mapper(self, _, line):
        try:
            post = json.loads(line)
        except json.JSONDecodeError:
            self.increment_counter("posts", "unreadable")
            return
        if post.get("lang") == "en":
            for tag in re.findall(r"#(\w+)", post["text"]):
                yield tag.lower(), (1, post["likes"])

    def reducer(self, tag, values):
        values = list(values)
        yield tag, (sum(posts for posts, _ in values), sum(likes for _, likes in values))

    combiner = reducer


if __name__ == "__main__":
    Hashtags.run()
