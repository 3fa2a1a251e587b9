from mrjob.job import MRJob
from mrjob.protocol import JSONValueProtocol


class UniqueVisitors(MRJob):
    INPUT_PROTOCOL = JSONValueProtocol

    def mapper(self, _, event):
        if event["type"] == "view" and not event["user"]["bot"]:
            yield event["url"].split("?")[0], event["user"]["id"]

    def reducer(self, page, users):
        yield page, len(set(users))


if __name__ == "__main__":
    UniqueVisitors.run()
