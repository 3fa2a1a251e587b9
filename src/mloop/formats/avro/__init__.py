"""The `avro` format, on fastavro."""

from typing import Any

from mloop.base.errors import Refused


def library() -> Any:
    try:
        import fastavro
    except ModuleNotFoundError:
        raise Refused("Avro needs fastavro: pip install 'mloop-mapreduce[avro]'") from None
    return fastavro
