"""Reading a TOML file into a model, with errors that name the file and the key."""

import re
import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from sidelock.harness.errors import InputError, nearest
from sidelock.harness.files import read_text


class Table(BaseModel):
    """A misspelt key is an error, since ignoring it could change a verdict."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


Model = TypeVar("Model", bound=Table)


def read_manifest(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).removesuffix(")").partition(" (at ")
        raise InputError(f"is not valid TOML: {cause}", file=path, place=place) from None
    except RecursionError:
        raise InputError("is nested too deeply", file=path) from None
    except ValidationError as error:
        # A misspelt key also shows as a missing one, which says less.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    steps = [f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in problem["loc"]]
    place = "".join(steps).lstrip(".")
    if problem["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        tables = [schema, *schema.get("$defs", {}).values()]
        keys = [key for table in tables for key in table.get("properties", ())]
        raise InputError("unknown key", file=path, place=place, fix=nearest(steps[-1][1:], keys))
    cause = re.sub("^Input |^Value error, ", "", problem["msg"])
    raise InputError(
        "is missing" if problem["type"] == "missing" else cause, file=path, place=place
    )
