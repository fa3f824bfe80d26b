"""The errors that users see as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A setting, file or argument is wrong. The message names it and the remedy."""


class RunError(RuntimeError):
    """Something outside the user's input, such as a full disk, ended the work."""


class DivergedError(ArithmeticError):
    """The model, or a round's sum of updates, is no longer a usable number."""


class BadUpdateError(ValueError):
    """A device's reply is malformed. The device counts as failed."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or lists them all."""
    choices = list(choices)
    nearest = get_close_matches(name, choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices)}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which is not installed. In the cellfed folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
