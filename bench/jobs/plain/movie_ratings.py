"""The average rating of each movie, from lines of user,movie,rating,time."""

import mloop


def mapper(offset, line):
    _user, movie, rating, _time = line.split(",")
    yield int(movie), float(rating)


def reducer(movie, ratings):
    total = 0
    count = 0
    for rating in ratings:
        total += rating
        count += 1
    yield movie, (round(total / count, 2), count)


job = mloop.Job(mapper, reducer)
