"""Sizes far above real use, past which MLoop refuses rather than exhaust the machine.

The last ones are no limits, but sizes that modules need before they may import Arrow.
"""

RECORD_BYTES = 1 << 30
KEY_DEPTH = 32
COUNTERS = 10_000
COLUMNS = 10_000
REDUCERS = 20_000
SPLITS = 1_000_000
LEAST_MEMORY = 64 << 10
DECIMAL_PLACES = 18
"""A table's column of decimals has so many, unless its type is declared."""
LARGE_INPUT = 12 << 20
"""A worker that gets this many bytes is sure to gain from native code."""
