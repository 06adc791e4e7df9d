"""How every process logs."""

import logging

from schemas.settings import Settings


def configure_logging(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("twtick").setLevel(settings.log_level)
    logging.captureWarnings(True)
