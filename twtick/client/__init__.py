"""The Python client of `twtick serve`."""

from twtick.client.client import Client
from twtick.client.rows import GapWarning, Rows

__all__ = ["Client", "GapWarning", "Rows"]
