from mrjob.job import MRJob


class MovieRatings(MRJob):
    def mapper(self, _, line):
        _user, movie, rating, _time = line.split(",")
        yield int(movie), float(rating)

    def reducer(self, movie, ratings):
        total = 0
        count = 0
        for rating in ratings:
            total += rating
            count += 1
        yield movie, (round(total / count, 2), count)


if __name__ == "__main__":
    MovieRatings.run()
