import json

from mrjob.job import MRJob


class Purchases(MRJob):
    def mapper(self, _, line):
        event = json.loads(line)
        if event["type"] == "purchase":
            spent = sum(item["cents"] * item["count"] for item in event["items"])
            yield (event["user"]["country"], event.get("device", "unknown")), spent

    def reducer(self, key, amounts):
        yield key, sum(amounts)

    combiner = reducer


if __name__ == "__main__":
    Purchases.run()
