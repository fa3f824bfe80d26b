"""The errors that users see as one message, with no traceback."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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


@contextmanager
def one_message_on_error() -> Iterator[None]:
    """For a command's `main`. Bad input exits with 2, and another fault that we can explain with 1."""
    try:
        yield
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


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
            f"This needs {error.name}, from the extra cellfed[{extra}]. "
            f"Install it with: {_install_command(extra)}"
        ) from error


def _install_command(extra: str) -> str:
    """Name the extra's own packages, which works wherever cellfed itself came from."""
    from importlib.metadata import requires

    metadata = "\n".join(requires("cellfed") or ())
    wanted = [f'"{package}"' for package in re.findall(rf"(\S+) ?; extra == .{extra}.", metadata)]
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f"{python} -m pip install {' '.join(wanted)}"
