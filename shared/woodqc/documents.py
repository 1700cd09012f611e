"""Documents that people edit as TOML: strict about keys, and plain about what is wrong."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from woodqc.errors import WoodqcError, listed


def _label_text(value: object) -> object:
    return str(value) if type(value) is int else value


Label = Annotated[str, BeforeValidator(_label_text)]
"""A grade or class name. People type the grade `1` with and without quotes."""


class Document(BaseModel):
    """Frozen data that refuses keys it does not know, so that a misspelt one is never ignored."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := [key for key in data if key not in cls.model_fields]):
            raise ValueError(f"unknown key {listed(unknown)}; choose from {listed(cls.model_fields)}")
        return data

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(tomllib.loads(read_text(path)))
        except tomllib.TOMLDecodeError as error:
            raise WoodqcError(
                f"{path} is not valid TOML: {error}. Write `key = value`, with text and percentages "
                'in straight quotes, as in "5%". Retype a pasted line: it may hold an invisible character.'
            ) from error
        except ValidationError as error:
            raise WoodqcError(f"{path} needs mending:\n{explain(error)}") from error


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise WoodqcError(f"{path} is not UTF-8 text. Save it again with the UTF-8 encoding.") from error
    except OSError as error:
        raise WoodqcError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def explain(error: ValidationError) -> str:
    """One line for each fault, led by the key that holds it."""
    faults = (
        (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")) for fault in error.errors()
    )
    return "\n".join(f"  {key}: {message}" if key else f"  {message}" for key, message in faults)
