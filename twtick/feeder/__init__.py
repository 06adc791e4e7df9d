"""`twtick.Feeder`: pushes a source's ticks to the gateway."""

from twtick.feeder.client import Feeder
from twtick.feeder.delivery import FeedError

__all__ = ["FeedError", "Feeder"]
