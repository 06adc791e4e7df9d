"""The settings of `twtick serve`, and of the client that talks to it."""

from typing import Annotated

from pydantic import AfterValidator, AnyHttpUrl, Field, SecretStr

from schemas.local_stack import LOOPBACK
from schemas.settings.base import EnvSettings


def _fits_a_header(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()
    if not text or not all("!" <= character <= "~" for character in text):
        raise ValueError("use ASCII letters, digits and punctuation, with no spaces")
    return SecretStr(text)


class ApiSettings(EnvSettings):
    api_host: str = LOOPBACK
    api_port: int = Field(8000, ge=0, le=65535)
    api_token: Annotated[SecretStr, AfterValidator(_fits_a_header)] | None = None
    api_url: AnyHttpUrl | None = None
    api_max_streams: int = Field(64, ge=1, le=1000)
    api_stream_patience_seconds: float = Field(30, gt=0, le=3600)

    @property
    def token(self) -> str | None:
        return None if self.api_token is None else self.api_token.get_secret_value()

    @property
    def server_url(self) -> str:
        return str(self.api_url or f"http://{LOOPBACK}:{self.api_port}").rstrip("/")
