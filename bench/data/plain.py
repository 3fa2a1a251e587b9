"""The inputs of the plain jobs. Each maker writes about `size` bytes of seeded lines, a column at a time."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_BLOCK_ROWS = 100_000
_COUNTRIES = ["US", "IN", "BR", "DE", "VN", "GB", "FR", "JP", "NG", "MX", "DK", "PL", "EG", "CA", "KR", "AR"]
_AGENTS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/126.0 Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "curl/8.5.0",
]

Text = Any
"""An Arrow array with a text for each row, or one `str` for all rows."""


def join(*pieces: Text, between: str = "") -> Text:
    return pc.call_function("binary_join_element_wise", [*pieces, between])


class Draw:
    """Draws random columns of text for one block of rows."""

    def __init__(self, block: int, rows: int) -> None:
        self.rng = np.random.default_rng(block)
        self.rows = rows
        self.first = block * rows

    def serial(self) -> Text:
        return _text(self.first + np.arange(self.rows))

    def integer(self, low: int, high: int, width: int = 0) -> Text:
        """From `low` to `high`, both included, with zeros in front to fill `width`."""
        return _text(self.rng.integers(low, high + 1, self.rows), width)

    def skewed(self, count: int) -> Text:
        """From 1 to `count`, with a chance that falls as the number grows, as in Zipf's law."""
        return _text((count ** self.rng.random(self.rows)).astype(np.int64))

    def decimal(self, low: int, high: int, places: int) -> Text:
        return join(self.integer(low, high), ".", self.integer(0, 10**places - 1, places))

    def choice(self, texts: Sequence[str]) -> Text:
        return pa.array(texts).take(self.rng.integers(0, len(texts), self.rows))

    def sometimes(self, chance: float, text: Text, otherwise: Text = "") -> Text:
        return pc.if_else(pa.array(self.rng.random(self.rows) < chance), text, otherwise)

    def date(self) -> Text:
        return join(self.integer(2021, 2024), self.integer(1, 12, 2), self.integer(1, 28, 2), between="-")

    def clock(self) -> Text:
        return join(self.integer(0, 23, 2), self.integer(0, 59, 2), self.integer(0, 59, 2), between=":")


def _text(numbers: Any, width: int = 0) -> Text:
    digits: Text = pa.array(numbers).cast(pa.string())
    return pc.ascii_lpad(digits, width, "0") if width else digits


def write(path: Path, size: int, lines: Callable[[Draw], Text], header: str = "") -> None:
    with path.open("wb") as file:
        file.write(header.encode())
        block = 0
        while (missing := size - file.tell()) > 0:
            column = join(lines(Draw(block, min(_BLOCK_ROWS, size // 20 + 1))), "\n")
            ends = np.frombuffer(column.buffers()[1], np.int32, len(column) + 1)
            file.write(column.buffers()[2][: ends[min(int(ends.searchsorted(missing)), len(column))]])
            block += 1


def ratings(path: Path, size: int) -> None:
    def lines(draw: Draw) -> Text:
        stars = draw.choice(["0.5", "1.0", "2.0", "2.5", "3.0", "3.0", "3.5", "4.0", "4.0", "4.5", "5.0"])
        time = draw.integer(900_000_000, 1_700_000_000)
        return join(draw.integer(1, 200_000), draw.skewed(60_000), stars, time, between=",")

    write(path, size, lines)


def weather(path: Path, size: int) -> None:
    """Records with a year in columns 15-18, a temperature in 87-91 and its quality in 92."""

    def lines(draw: Draw) -> Text:
        station = join("0057", draw.integer(0, 999_999, 6), "99999")
        time = join(draw.integer(1901, 2024), draw.integer(1, 12, 2), draw.integer(1, 28, 2), "06004")
        place = join("+", draw.integer(0, 89_999, 5), "+", draw.integer(0, 179_999, 6), "FM-12+0171")
        wind = join("99999V020", draw.integer(0, 359, 3), "1N", draw.integer(0, 300, 4), "1004501CN0100001N9")
        degrees = join(draw.choice("++-"), _text(np.abs(draw.rng.normal(0, 110, draw.rows)).astype(int), 4))
        reading = join(draw.sometimes(0.03, "+9999", degrees), draw.choice("1111111145902"))
        return join(station, time, place, wind, reading, "-01391", draw.integer(9_500, 10_500, 5), "1")

    write(path, size, lines)


def orders(path: Path, size: int) -> None:
    regions = ["North", "South", "East", "West", "Central", "Overseas", "Île-de-France"]
    products = ["Green tea", "Notebook A5", '"Cable, 2 m"', "Desk lamp", '"Monitor 27"""', "Backpack", "Pen"]

    def lines(draw: Draw) -> Text:
        return join(
            *(draw.serial(), draw.date(), join("C", draw.integer(1, 500_000, 6)), draw.choice(regions)),
            *(draw.choice(products), draw.skewed(30), draw.decimal(1, 400, 2)),
            draw.sometimes(0.05, "cancelled", draw.choice(["shipped", "delivered", "delivered"])),
            between=",",
        )

    write(path, size, lines, "order,date,customer,region,product,quantity,price,status\n")


def events(path: Path, size: int) -> None:
    """Nested JSON. Some fields are missing from some lines, and some texts have escapes."""
    names = ["Ann Lee", "Bo Jensen", "Carlos Ruiz", "Priya Nair", "Tom Okafor", "Zo\\u00eb Martin", "Kim Min"]

    def lines(draw: Draw) -> Text:
        def item() -> Text:
            sku, cents = draw.skewed(9000), draw.integer(99, 20_000)
            return join('{"sku": "S', sku, '", "cents": ', cents, ', "count": ', draw.skewed(6), "}")

        items = join(item(), draw.sometimes(0.4, join(", ", item())), draw.sometimes(0.2, join(", ", item())))
        kind = draw.sometimes(
            0.3,
            join('"purchase", "items": [', items, "]"),
            draw.choice(['"view"', '"view"', '"view"', '"click"']),
        )
        return join(
            *('{"id": ', draw.serial(), ', "time": "', draw.date(), "T", draw.clock(), 'Z", "type": ', kind),
            *(', "user": {"id": ', draw.integer(1, size // 2000 + 1), ', "name": "', draw.choice(names)),
            *('", "country": "', draw.choice(_COUNTRIES), '", "bot": ', draw.sometimes(0.1, "true", "false")),
            *('}, "url": "/products/', draw.skewed(20_000)),
            draw.sometimes(0.3, join("?ref=", draw.choice(["mail", "search", "ad"]))),
            *('", "seconds": ', draw.decimal(0, 90, 3)),
            draw.sometimes(0.9, join(', "device": "', draw.choice(["phone", "tablet", "desktop"]), '"')),
            "}",
        )

    write(path, size, lines)


def server_log(path: Path, size: int) -> None:
    """The Combined Log Format, with a few lines cut short."""

    def lines(draw: Draw) -> Text:
        host = join(*(draw.integer(1, 254) for _ in range(4)), between=".")
        start = join(host, " - - [", draw.integer(1, 28, 2), "/Mar/2024:", draw.clock(), ' +0000] "')
        rest = join(
            *(draw.choice(["GET", "GET", "GET", "POST"]), " /", draw.choice(["img", "docs", "api/v1/items"])),
            *("/", draw.skewed(50_000), ' HTTP/1.1" ', draw.choice(["200"] * 8 + ["301", "404", "500"]), " "),
            *(draw.sometimes(0.05, "-", draw.skewed(2_000_000)), ' "-" "', draw.choice(_AGENTS), '"'),
        )
        return join(start, draw.sometimes(0.999, rest))

    write(path, size, lines)


def clicks(path: Path, size: int) -> None:
    """About seven clicks for each user."""

    def lines(draw: Draw) -> Text:
        user, time = draw.integer(1, size // 280 + 1), draw.integer(1_700_000_000, 1_700_020_000)
        action = draw.choice(["view", "scroll", "click", "search"])
        return join(join("user", user), time, join("/page/", draw.skewed(50_000)), action, between="\t")

    write(path, size, lines)


def trips(path: Path, size: int) -> None:
    """Taxi trips, of which one in a hundred lacks a coordinate."""

    def lines(draw: Draw) -> Text:
        def place() -> Text:
            return join("40.", draw.integer(600_000, 899_999), ",-73.", draw.integer(750_000, 999_999))

        return join(
            *(join("T", draw.integer(1, 13_000, 5)), join(draw.date(), " ", draw.clock()), place()),
            *(draw.sometimes(0.01, ",", place()), draw.choice("1111222345"), draw.decimal(3, 70, 2)),
            between=",",
        )

    write(path, size, lines)


def points(path: Path, size: int) -> None:
    """Points in three dimensions, with every digit that Python would print."""

    def lines(draw: Draw) -> Text:
        return join(*(_text(draw.rng.normal(mean, 25, draw.rows)) for mean in (35, 55, 7)), between=" ")

    write(path, size, lines)


def friends(path: Path, size: int) -> None:
    """Each person has from four to twelve friends, whose numbers are near each other."""

    def lines(draw: Draw) -> Text:
        town = draw.skewed(size // 20_000 + 2)
        first, *others = (join(town, draw.integer(0, 99, 2)) for _ in range(12))
        rest = (draw.sometimes(1 if n < 3 else 0.5, join(",", friend)) for n, friend in enumerate(others))
        return join(draw.serial(), ":", first, *rest)

    write(path, size, lines)


def reads(path: Path, size: int) -> None:
    """DNA in the FASTA format, with some stretches in lower case or unknown."""
    pieces = ["".join(letters) for letters in np.random.default_rng(0).choice(list("AATTGC"), (5000, 10))]

    def lines(draw: Draw) -> Text:
        masked = draw.sometimes(0.2, pc.ascii_lower(draw.choice(pieces)), draw.sometimes(0.02, "NNNN"))
        return join(">read", draw.serial(), "\n", *(draw.choice(pieces) for _ in range(9)), masked)

    write(path, size, lines)


def service_log(path: Path, size: int) -> None:
    def lines(draw: Draw) -> Text:
        return join(
            *(
                "time=",
                draw.date(),
                "T",
                draw.clock(),
                " level=",
                draw.choice(["info", "info", "warn", "debug"]),
            ),
            *(" service=svc", draw.skewed(300), " trace=", draw.integer(0, 10**15), " path=/v1/items?id="),
            *(draw.skewed(10**6), draw.sometimes(0.8, join(" took=", draw.skewed(5000), "ms"))),
        )

    write(path, size, lines)


def posts(path: Path, size: int) -> None:
    """Short posts in JSON, some with other scripts or escapes, and one in a thousand cut short."""
    words = ["what", "a", "great", "day", "for", "the", "match", "tonight", "really", "new", "release", "is"]
    rare = ["café", "\\ud83d\\ude00", "🎉", '\\"wow\\"', "\\n", "#Zürich"]

    def lines(draw: Draw) -> Text:
        def word() -> Text:
            tag = join(draw.choice(["#Topic", "#topic", "#news_"]), draw.skewed(5000))
            return draw.sometimes(0.1, tag, draw.sometimes(0.02, draw.choice(rare), draw.choice(words)))

        return join(
            *('{"id": ', draw.serial(), ', "author": "user', draw.skewed(10**6), '", "text": "'),
            *(
                join(*(word() for _ in range(16)), between=" "),
                '", "lang": "',
                draw.choice(["en", "en", "es"]),
            ),
            draw.sometimes(0.999, join('", "likes": ', draw.skewed(10_000), "}")),
        )

    write(path, size, lines)
