"""Clean a JSONL corpus: drop the documents that are too short, and all but the first of near-duplicates.

A document's MinHash signature has the least value of its three-word shingles under each of 128 hash
functions. Two signatures agree in about the share of shingles that their documents have in common. Only
documents that agree in a whole band of the signature meet in a reducer, so most pairs are never compared.

    mloop run clean_corpus.py data/corpus.jsonl -o clean

The kept documents are in `clean`, and the others, each with its reason, in `clean/_rejected`.
"""

import re
import zlib

import numpy as np

import mloop

LEAST_WORDS = 5
SIMILAR = 0.7
BANDS, HASHES = 32, 128
MOST_COMPARED = 100
FACTORS, TERMS = np.random.default_rng(0).integers(2**64, size=(2, HASHES, 1), dtype=np.uint64)


def words_of(document):
    return re.findall(r"\w+", (document.get("text") or "").casefold())


def signature_of(words):
    shingles = {" ".join(words[at : at + 3]) for at in range(len(words) - 2)}
    codes = np.array([zlib.crc32(shingle.encode()) for shingle in shingles], np.uint64)
    return ((FACTORS * codes + TERMS) >> 32).min(axis=1).astype(np.uint32)


def by_band(offset, document):
    """A document is known by its file and offset, so it needs no id of its own."""
    if len(words := words_of(document)) >= LEAST_WORDS:
        signature = signature_of(words)
        for number, band in enumerate(signature.reshape(BANDS, -1)):
            yield (number, band.tobytes()), (mloop.task().input_path, offset, signature.tobytes())


def find_copies(band, documents):
    """Documents arrive in input order, so each is compared with the originals before it."""
    originals = []
    for path, offset, data in documents:
        signature = np.frombuffer(data, np.uint32)
        if original := next((at for at, other in originals if np.mean(signature == other) >= SIMILAR), None):
            yield (path, offset), original
        elif len(originals) < MOST_COMPARED:
            originals.append(((path, offset), signature))


def by_place(offset, document):
    yield (mloop.task().input_path, offset), document


def keep_or_reject(place, values):
    document, *originals = values
    if len(words_of(document)) < LEAST_WORDS:
        mloop.emit("rejected", None, {"reason": "too short", "document": document})
    elif originals:
        reason = "near-duplicate of {}, byte {}".format(*min(originals))
        mloop.emit("rejected", None, {"reason": reason, "document": document})
    else:
        yield None, document


def main(inputs, params):
    copies = mloop.Job(by_band, find_copies, reader="jsonl").run(inputs)
    clean = mloop.Job(reducer=keep_or_reject, writer="jsonl", outputs={"rejected": "jsonl"})
    return clean.run([mloop.read(inputs, "jsonl", by_place), copies])
