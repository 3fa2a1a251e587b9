"""Count words a column at a time, with no Python call for each word."""

import pyarrow.compute as pc

import mloop


@mloop.batch
def mapper(batch):
    words = pc.utf8_split_whitespace(batch["line"]).flatten()
    # White space at either end of a line leaves an empty word.
    return words.filter(pc.not_equal(words, "")), 1


job = mloop.Job(mapper, mloop.Sum)
