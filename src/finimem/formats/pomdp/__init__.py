"""Cassandra's `.pomdp` format.

Reading goes from `tokens` to the `header` and the `entries`, which `tables` resolves.
"""

from finimem.formats.pomdp.reader import parse_pomdp, read_pomdp
from finimem.formats.pomdp.writer import write_pomdp

__all__ = ["parse_pomdp", "read_pomdp", "write_pomdp"]
