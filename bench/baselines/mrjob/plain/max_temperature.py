from mrjob.job import MRJob

MISSING = 9999


class MaxTemperature(MRJob):
    def mapper(self, _, line):
        year = line[15:19]
        temperature = int(line[87:92])
        quality = line[92]
        if temperature != MISSING and quality in "01459":
            yield year, temperature

    def combiner(self, year, temperatures):
        yield year, max(temperatures)

    def reducer(self, year, temperatures):
        yield year, max(temperatures)


if __name__ == "__main__":
    MaxTemperature.run()
