"""Sorts lines by the text before the tab, in one order across all parts."""

import mloop

job = mloop.Job(reader="keyvalue", total_order=True)
