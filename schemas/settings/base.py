"""How every group of settings is read."""

from typing import Any, Self

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from schemas.errors import InputError


class EnvSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        enable_decoding=False,
        extra="ignore",
        frozen=True,
        hide_input_in_errors=True,  # Some values are secrets.
    )

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Read the environment; the error names each variable that is wrong."""
        try:
            return cls(**overrides)
        except ValidationError as error:
            problems = (
                f"{str(problem['loc'][0]).upper() if problem['loc'] else 'Settings'}: "
                + problem["msg"].removeprefix("Value error, ")
                for problem in error.errors()
            )
            raise InputError("; ".join(problems)) from None
