"""How one CSV file is written."""

from typing import NamedTuple


class Layout(NamedTuple):
    delimiter: str
    """One character, and then a space if the file has one after each delimiter."""
    width: int
    """The number of fields in a row."""
    start: int
    """Where the rows after the header start."""
    quote: bytes = b'"'
    """Empty if nothing is quoted."""
    escape: bytes = b""
    """Inside quotes, it stands before a quote or before itself."""
    comment: bytes = b""
    doubts_quotes: bool = False
    """The user has not said that the file has quoting, and files with its delimiter often have none."""

    @property
    def blanks(self) -> str:
        """Return what an empty row is made of. Spreadsheets save one as its delimiters."""
        return self.delimiter + ("\r\n" if self.width == 1 else " \r\n")

    @property
    def is_standard(self) -> bool:
        """Say whether rows are quoted as RFC 4180 has it."""
        return self.quote == b'"' and not self.escape
