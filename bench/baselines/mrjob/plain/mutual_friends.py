from mrjob.job import MRJob


class MutualFriends(MRJob):
    def mapper(self, _, line):
        _person, _, rest = line.partition(":")
        friends = sorted({int(friend) for friend in rest.split(",") if friend})
        for i, first in enumerate(friends):
            for second in friends[i + 1 :]:
                if second - first < 5:
                    yield (first, second), 1

    def reducer(self, pair, ones):
        shared = sum(ones)
        if shared >= 3:
            yield pair, shared


if __name__ == "__main__":
    MutualFriends.run()
