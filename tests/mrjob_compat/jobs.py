"""Jobs for both mrjob and MLoop. The tests run this file as it is, and with its imports changed."""

import enum
import os
import sys
from collections import Counter, namedtuple

from mrjob import protocol
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.step import MRStep

Point = namedtuple("Point", "x y")


class Level(enum.IntEnum):
    HIGH = 2


class WordCount(MRJob):
    def mapper(self, _, line):
        self.increment_counter("input", "lines, all")
        self.set_status("counting")
        for word in line.split():
            yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        self.increment_counter(7, "letters", len(word))
        yield word, sum(counts)


class MostCommon(WordCount):
    def steps(self):
        return [
            MRStep(mapper=self.mapper, combiner=self.combiner, reducer=self.by_count),
            MRStep(reducer=self.top),
            MRStep(mapper=self.flip),
            MRStep(mapper=self.flip, reducer=self.show),
        ]

    def by_count(self, word, counts):
        yield None, (sum(counts), word)

    def top(self, _, pairs):
        yield from sorted(pairs)[-20:]

    def flip(self, key, value):
        return [(value, key)]

    def show(self, key, values):
        self.increment_counter("last", "keys")
        yield repr(key), repr(list(values))


class Types(MRJob):
    """Shows the reducer's view of all that JSON changes."""

    def mapper(self, _, line):
        words = line.split()
        samples = [
            line,
            len(line),
            len(line) / 4,
            None,
            not line,
            tuple(words[:2]),
            words[:1],
            {1: (2, line)},
        ]
        samples += [Point(1, 2), Level.HIGH, 2**70, "\ud800", float("inf"), "", [], 1e22, -1.5]
        for number, sample in enumerate(samples):
            yield sample, samples[number - 3]

    def reducer(self, key, values):
        yield [repr(key), key], [repr(value) for value in values]


class EqualKeys(MRJob):
    def mapper(self, _, line):
        yield 1, line
        yield 1.0, True
        yield 1, 1
        yield 1, 1.0

    def reducer(self, key, values):
        yield key, repr(list(values))


class Reuse(MRJob):
    """Changes what it has yielded, and what it is given."""

    def mapper_init(self):
        self.shared = []

    def mapper(self, _, line):
        self.shared[:] = line.split()[:1]
        yield self.shared, []
        self.shared.append("later")

    def reducer(self, key, values):
        key.append("seen")
        yield key, sum(len(value) for value in values if not value.append(0))


class Hooks(MRJob):
    def mapper_init(self):
        self.seen = Counter()
        yield "", 0

    def mapper(self, _, line):
        self.seen.update(line.split())

    def mapper_final(self):
        yield from self.seen.items()

    def combiner_init(self):
        self.total = 0

    def combiner(self, word, counts):
        count = sum(counts)
        self.total += count
        yield word, count

    def combiner_final(self):
        yield "total", self.total

    def reducer_init(self):
        self.keys = 0
        yield "start", self.is_task()

    def reducer(self, word, counts):
        self.keys += 1
        yield word, sum(counts)

    def reducer_final(self):
        yield "keys", self.keys


class OnlyHooks(MRJob):
    def reducer_final(self):
        yield "the", "end"


class ReshapingCombiner(MRJob):
    """Depends on the combiner running exactly once on every key."""

    def mapper(self, _, line):
        for word in line.split():
            yield word, len(line)

    def combiner(self, word, lengths):
        lengths = list(lengths)
        yield word[:1], (sum(lengths), len(lengths))

    def reducer(self, letter, pairs):
        yield letter, list(map(sum, zip(*pairs, strict=True)))


class MapOnly(MRJob):
    def mapper(self, key, line):
        yield key, line


class NoReducer(MRJob):
    def mapper(self, _, line):
        yield line, 1

    def combiner(self, line, counts):
        yield line.upper(), sum(counts)


class SortedValues(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        yield len(line) % 3, len(line)
        yield "words", line.split()[:2]

    def reducer(self, key, values):
        yield key, list(values)


class FirstValue(MRJob):
    def mapper(self, _, line):
        for word in line.split():
            yield len(word) % 2, word

    def reducer(self, key, values):
        yield key, next(values)


class Fields(MRJob):
    def mapper(self, key, value):
        yield key, value

    def reducer(self, key, values):
        for value in values:
            yield key, value


def with_protocols(input, internal, output, base=Fields):
    names = ("INPUT_PROTOCOL", "INTERNAL_PROTOCOL", "OUTPUT_PROTOCOL")
    chosen = (getattr(protocol, f"{name}Protocol") for name in (input, internal, output))
    return type("Protocols", (base,), dict(zip(names, chosen, strict=True)))


class CommaProtocol:
    def read(self, line):
        key, _, value = line.decode().rstrip("\n").partition("\t")
        return key, value.split(",")

    def write(self, key, value):
        return f"{key}\t{','.join(value)}".encode()


class OwnProtocol(MRJob):
    INTERNAL_PROTOCOL = CommaProtocol

    def output_protocol(self):
        return protocol.RawValueProtocol()

    def mapper(self, _, line):
        yield len(line), line.split()

    def reducer(self, key, values):
        yield None, f"{key!r}\n  {list(values)}"


class PickedProtocols(WordCount):
    def pick_protocols(self, step_num, step_type):
        read, write = super().pick_protocols(step_num, step_type)
        own = protocol.ReprProtocol()
        return read if step_type == "mapper" else own.read, write if step_type == "reducer" else own.write


class Raw(MRJob):
    def mapper_raw(self, path, uri):
        with open(path, "rb") as file:
            yield os.path.basename(uri), [len(file.read()), os.path.isabs(uri)]

    def reducer(self, name, sizes):
        yield name, list(sizes)


class Context(MRJob):
    FILES = ("side.txt", "data/inner.txt#renamed.txt", "helper_of_context.py")
    DIRS = ("data",)
    JOBCONF = {"my.number": 5, "my.flag": True, "mapred.job.name": "named", "my.choice": "class"}  # noqa: RUF012

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--scale", type=int, default=1)
        self.add_passthru_arg("--mark", action="append")
        self.add_passthru_arg("--encoding", default="its own")
        self.add_file_arg("--table")
        self.add_file_arg("--list", action="append")
        self.arg_parser.add_argument("--private", type=int, default="3")
        self.pass_arg_through("--runner")

    def load_args(self, args):
        super().load_args(args)
        self.doubled = 2 * self.options.scale

    def steps(self):
        return [MRStep(mapper=self.mapper, reducer=self.reducer, jobconf={"my.step": "first"})]

    def mapper(self, _, line):
        import helper_of_context

        options = self.options
        yield "file", [jobconf_from_env("map.input.file").split("/")[-1], os.environ["map_input_file"][:7]]  # noqa: SIM112
        yield "options", [self.doubled, options.mark, options.encoding, options.private, options.runner]
        yield (
            "properties",
            [jobconf_from_env(f"my.{n}", "-") for n in ("number", "flag", "choice", "step", "x")],
        )
        yield (
            "more",
            [jobconf_from_env("mapreduce.job.name"), os.environ["GREETING"], helper_of_context.VALUE],
        )
        yield "table", options.table
        for name in ("side.txt", "renamed.txt", "data/inner.txt", options.table, *options.list):
            with open(name) as file:
                yield "content", file.read()

    def reducer(self, key, values):
        yield key, [sorted(set(map(repr, values))), jobconf_from_env("mapreduce.task.ismap")]


class Commands(WordCount):
    def steps(self):
        return [
            MRStep(mapper_cmd="tr a-z A-Z"),
            MRStep(mapper_pre_filter="grep A | grep -v ZZ", mapper=self.mapper, combiner=self.combiner),
            MRStep(reducer_pre_filter="grep -v B", reducer=self.reducer),
            MRStep(reducer_cmd=["sed", "s/\t/ = /"]),
        ]


class Values(MRJob):
    """Every kind of value, through a combiner and a reducer that show what they were given."""

    def mapper_init(self):
        self.lines, self.counts = 0, {}

    def mapper(self, _, line):
        self.lines += 1
        words, n = line.split(), len(line)
        for word in words:
            self.counts[word] = self.counts.get(word, 0) + 1
        yield n / 2, (n, line, None, n > 5, -0.0)
        yield [n % 3, "list"], [words, (n / 7, [n])]
        yield "record", {"n": n, "pair": (n, words[:1])}
        yield "table", {word: (len(word),) for word in words}
        yield "nothing", None
        yield "numbered", {n: ()}
        if n == 7:
            yield "rare", (float("nan"), 2**70, "\ud83d\ude00")

    def mapper_final(self):
        yield "counts", (self.lines, self.counts)

    def combiner(self, key, values):
        for value in values:
            yield key, value

    def reducer(self, key, values):
        for value in values:
            yield (
                key,
                (isinstance(value, list), isinstance(value, list) and isinstance(value[-1], list), value),
            )


if __name__ == "__main__":
    # mrjob's tasks are given only the options, so the choice is a variable.
    getattr(sys.modules[__name__], os.environ["JOB"]).run()
