"""The errors that twtick raises on purpose."""


class TwtickError(Exception):
    """A failure whose message tells the user what is wrong and what to do."""


class InputError(TwtickError, ValueError):
    """A file, argument or setting that cannot be used."""


class UnavailableError(TwtickError):
    """A server did not do what was asked; the same call may succeed later."""
