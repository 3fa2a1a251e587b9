"""Rank pages by the links between them. Each line is a page, then the pages that it links to.

Ranks average 1. A page without links shares its rank among all pages, and since no reducer sees them all,
a counter carries that rank to the next round.

    mloop run pagerank.py data/links.txt --param rounds=20
"""

import mloop

DAMPING = 0.85
UNITS = 10**12  # Counters hold whole numbers.


def parse(offset, line):
    if pages := line.split():
        yield pages[0], " ".join(pages[1:])
        for target in pages[1:]:
            yield target, ""


def collect(page, lists):
    yield page, " ".join(filter(None, lists))


def state(rank, links):
    if not links:
        mloop.increment("stranded rank", round(rank * UNITS))
    return rank, links


def start(page, lists):
    mloop.increment("pages")
    yield page, state(1.0, " ".join(filter(None, lists)))


def spread(page, rank_and_links):
    """A page's links pass through the shuffle as text, beside the shares of rank that it receives."""
    rank, links = rank_and_links
    yield page, links
    if targets := links.split():
        share = rank / len(targets)
        for target in targets:
            yield target, share


def update(page, values):
    received = mloop.task().params["for everyone"]
    for value in values:
        if type(value) is str:
            links = value
        else:
            received += value
    yield page, state(1 - DAMPING + DAMPING * received, links)


def rank_only(page, rank_and_links):
    yield page, round(rank_and_links[0], 6)


def main(inputs, params):
    ranks = mloop.Job(parse, start, combiner=collect).run(inputs)
    pages = ranks.counters["pages"] or 1
    for _ in range(int(params.get("rounds", 10))):
        stranded = ranks.counters["stranded rank"] / UNITS
        ranks = mloop.Job(spread, update).run(ranks, params={"for everyone": stranded / pages})
    return mloop.Job(rank_only).run(ranks)
