from mrjob.job import MRJob


class Bigrams(MRJob):
    def mapper(self, _, line):
        words = [word.strip(".,;:()[]") for word in line.lower().split()]
        words = [word for word in words if word.isalpha()]
        for i in range(len(words) - 1):
            yield f"{words[i]} {words[i + 1]}", 1

    def combiner(self, pair, counts):
        yield pair, sum(counts)

    def reducer(self, pair, counts):
        total = sum(counts)
        if total >= 50:
            yield pair, total


if __name__ == "__main__":
    Bigrams.run()
