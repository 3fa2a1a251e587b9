"""A histogram of the share of G and C in DNA reads, by their first codon."""

import mloop


def mapper(offset, line):
    if line.startswith(">") or "N" in line:
        return
    read = line.strip().upper()
    share = (read.count("G") + read.count("C")) / len(read)
    yield (read[:3], int(share * 20) * 5), 1


job = mloop.Job(mapper, mloop.Sum)
