import csv

from mrjob.job import MRJob


class MonthlySales(MRJob):
    def mapper(self, _, line):
        order, date, _customer, region, _product, quantity, price, status = next(csv.reader([line]))
        if order == "order" or status == "cancelled":
            return
        units = int(quantity)
        yield (region, date[:7]), {"units": units, "revenue": units * float(price)}

    def reducer(self, key, sales):
        totals = {"units": 0, "revenue": 0.0}
        for sale in sales:
            totals["units"] += sale["units"]
            totals["revenue"] += sale["revenue"]
        yield key, totals

    combiner = reducer


if __name__ == "__main__":
    MonthlySales.run()
