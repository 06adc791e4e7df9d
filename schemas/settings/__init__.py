"""Settings come from environment variables or `.env`. Each is declared once, in this package."""

from schemas.settings.base import EnvSettings
from schemas.settings.core import Settings

__all__ = ["EnvSettings", "Settings"]
