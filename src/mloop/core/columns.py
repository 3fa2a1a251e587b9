"""Python objects as Arrow columns and back, with every type kept exactly.

A column's Arrow type says what it holds, and it has no nulls of its own:

    an atom, such as int or date         its type in the table of `atoms`
    tuples of one length                 a struct with the fields "0", "1", ...
    dicts with the same keys in order    a struct with the fields ":name", ":other", ...
    lists                                a struct with the one field "list", a large list of their items
    any object                           a struct with the one field "pickle"
    a batch mapper's table               a struct with the one field "arrow", which has its types and nulls
    several of these ("mixed")           a struct: "variant" picks the other field that holds each row

This module only gathers the functions on columns from those that define them.
"""

from types import NoneType

from mloop.core.arrays import (
    BOOL,
    BYTES,
    FLOAT,
    INT,
    NONE,
    STR,
    Column,
    Rows,
    from_buffers,
    string_buffers,
    uncleared,
)
from mloop.core.freezing import freeze, from_frozen, from_python, in_columns
from mloop.core.interchange import as_it_is, from_arrow, list_items, to_arrow, unwrapped
from mloop.core.joining import assemble, concat, optional
from mloop.core.layouts import (
    PICKLED,
    dict_of,
    fields,
    is_arrow,
    is_atom,
    is_constant,
    is_dict,
    is_list,
    is_mixed,
    is_tuple,
    list_of,
    list_parts,
    names,
    pickled_of,
    repeat,
    tuple_of,
    variants,
)
from mloop.core.thawing import arrow_values, dict_maker, item, to_python

ATOMS = frozenset({NoneType, bool, int, float, str, bytes})
"""The atoms that Python has literals for."""

__all__ = [
    "ATOMS",
    "BOOL",
    "BYTES",
    "FLOAT",
    "INT",
    "NONE",
    "PICKLED",
    "STR",
    "Column",
    "Rows",
    "arrow_values",
    "as_it_is",
    "assemble",
    "concat",
    "dict_maker",
    "dict_of",
    "fields",
    "freeze",
    "from_arrow",
    "from_buffers",
    "from_frozen",
    "from_python",
    "in_columns",
    "is_arrow",
    "is_atom",
    "is_constant",
    "is_dict",
    "is_list",
    "is_mixed",
    "is_tuple",
    "item",
    "list_items",
    "list_of",
    "list_parts",
    "names",
    "optional",
    "pickled_of",
    "repeat",
    "string_buffers",
    "to_arrow",
    "to_python",
    "tuple_of",
    "uncleared",
    "unwrapped",
    "variants",
]
