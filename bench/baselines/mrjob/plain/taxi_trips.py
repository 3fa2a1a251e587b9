import math

from mrjob.job import MRJob

PAYMENTS = {"1": "card", "2": "cash", "3": "free", "4": "dispute"}


def haversine(lat1, lon1, lat2, lon2):
    lat1, lon1, lat2, lon2 = map(math.radians, (lat1, lon1, lat2, lon2))
    a = math.sin((lat2 - lat1) / 2) ** 2 + math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * math.asin(math.sqrt(a))


class TaxiTrips(MRJob):
    def mapper(self, _, line):
        fields = line.strip().split(",")
        try:
            km = haversine(float(fields[2]), float(fields[3]), float(fields[4]), float(fields[5]))
            fare = float(fields[7])
        except ValueError:
            self.increment_counter("trips", "damaged")
            return
        if 0.1 < km < 100:
            hour = fields[1].split(" ")[1][:2]
            yield (PAYMENTS.get(fields[6], "other"), hour), (fare, km)

    def reducer(self, key, trips):
        count, fares, distance = 0, 0.0, 0.0
        for fare, km in trips:
            count += 1
            fares += fare
            distance += km
        yield key, (count, f"{fares / distance:.2f}")


if __name__ == "__main__":
    TaxiTrips.run()
