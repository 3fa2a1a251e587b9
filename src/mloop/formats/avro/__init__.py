"""The `avro` format. fastavro handles the container, and the records that are not done by columns."""

from typing import Any

from mloop.base.errors import Refused


def library() -> Any:
    try:
        import fastavro
    except ModuleNotFoundError:
        raise Refused("Avro needs fastavro: pip install 'mloop-mapreduce[avro]'") from None
    return fastavro
