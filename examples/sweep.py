"""Sweep a simulation over a grid of parameters: how likely is it that two people share a birthday?

It reads no input. Each item has its own seed, so a task that is retried gives the same answer.

    mloop run sweep.py --param trials=2000
"""

import itertools
import random

import mloop


def simulate(index, point):
    days, people, seed = point
    rng = random.Random(f"{days} {people} {seed}")
    for _ in range(int(mloop.task().params.get("trials", 1000))):
        birthdays = rng.choices(range(days), k=people)
        yield (days, people), len(set(birthdays)) < people


def main(inputs, params):
    grid = itertools.product([365, 669], [10, 23, 40, 60], range(8))  # A year has 669 days on Mars.
    return mloop.Job(simulate, mloop.Mean).run(mloop.items(grid))
