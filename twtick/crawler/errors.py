"""What a reply can be, other than rows or "no data"."""

from connectors.web_host import RefusedError
from schemas.errors import TwtickError


class LayoutError(TwtickError):
    """An answer that we cannot read. Asking again at once would not help."""


class WrongReplyError(RefusedError):
    """The site is willing, but its reply is not about what was asked."""


class NotPublishedError(WrongReplyError):
    """The site has nothing yet, or nothing any more; which of the two depends on the date."""
