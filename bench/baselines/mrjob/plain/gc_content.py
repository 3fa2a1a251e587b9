from mrjob.job import MRJob


class GcContent(MRJob):
    def mapper(self, _, line):
        if line.startswith(">") or "N" in line:
            return
        read = line.strip().upper()
        share = (read.count("G") + read.count("C")) / len(read)
        yield (read[:3], int(share * 20) * 5), 1

    def reducer(self, key, counts):
        yield key, sum(counts)

    combiner = reducer


if __name__ == "__main__":
    GcContent.run()
