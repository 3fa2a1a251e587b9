"""Taxi trips and their fare for each kilometre, by way of paying and hour. Some rows are damaged."""

import math

import mloop

PAYMENTS = {"1": "card", "2": "cash", "3": "free", "4": "dispute"}


def haversine(lat1, lon1, lat2, lon2):
    lat1, lon1, lat2, lon2 = map(math.radians, (lat1, lon1, lat2, lon2))
    a = math.sin((lat2 - lat1) / 2) ** 2 + math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * math.asin(math.sqrt(a))


def mapper(offset, line):
    fields = line.strip().split(",")
    try:
        km = haversine(float(fields[2]), float(fields[3]), float(fields[4]), float(fields[5]))
        fare = float(fields[7])
    except ValueError:
        mloop.increment("damaged")
        return
    if 0.1 < km < 100:
        hour = fields[1].split(" ")[1][:2]
        yield (PAYMENTS.get(fields[6], "other"), hour), (fare, km)


def reducer(key, trips):
    count, fares, distance = 0, 0.0, 0.0
    for fare, km in trips:
        count += 1
        fares += fare
        distance += km
    yield key, (count, f"{fares / distance:.2f}")


job = mloop.Job(mapper, reducer)
