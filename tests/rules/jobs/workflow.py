"""Stdin and items into one job, whose instances of a local class a second job sorts."""

from dataclasses import dataclass

import mloop


@dataclass
class Box:
    number: int


def main(inputs, params):
    boxes = mloop.Job(lambda _, text: [(None, Box(int(text)))]).submit(
        [*inputs, mloop.items(range(100, 130))]
    )
    return mloop.Job(lambda _, box: [(-box.number, box)], total_order=True, reducers=2).run(boxes)
