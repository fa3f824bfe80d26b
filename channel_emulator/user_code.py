"""Settings that point at the user's own files: FILE.py:FUNCTION references and data paths."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cache
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from channel_emulator.errors import InputError, suggest
from channel_emulator.scenario import Scenario

CODE_KEYS = (
    "radio.scheduler",
    "radio.power_control",
    "learning.model",
    "learning.dataset",
    "learning.loss",
    "learning.metric",
)
PATH_KEYS = (*CODE_KEYS, "fleet.data_dir")


def is_reference(value: str) -> bool:
    return value.rpartition(":")[0].endswith(".py")


def is_path(value: str) -> bool:
    """Whether a setting names a file or folder. Built-in names have no dots or slashes."""
    return any(mark in value for mark in "/\\.")


def anchor(key: str, value: str, folder: Path) -> str:
    """Make the path in a setting absolute."""
    if key != "fleet.data_dir" and not is_path(value):
        return value
    path, function = _split(value)
    return f"{(folder / path.expanduser()).resolve()}{function}"


def named_paths(scenario: Scenario) -> dict[str, tuple[Path, str]]:
    """By key, the file or folder that a setting names, and the `:FUNCTION` after it, if any."""
    return {key: _split(value) for key in PATH_KEYS if is_path(value := attrgetter(key)(scenario) or "")}


def references(scenario: Scenario) -> dict[str, str]:
    """The scenario's FILE.py:FUNCTION settings, by key."""
    return {key: value for key in CODE_KEYS if is_reference(value := attrgetter(key)(scenario) or "")}


def sources(scenario: Scenario) -> dict[str, str]:
    """The text of each file that the scenario refers to, by path."""
    return {value.rpartition(":")[0]: _read(key, value) for key, value in references(scenario).items()}


def load_function(key: str, reference: str, shipped: Mapping[str, str] | None = None) -> Callable[..., Any]:
    """Load FILE.py:FUNCTION. `shipped` holds file texts sent from a machine that has them."""
    path, _, name = reference.rpartition(":")
    source = shipped[path] if shipped and path in shipped else _read(key, reference)
    try:
        module = _execute(path, source)
    except Exception as error:
        raise InputError(f"{key}: importing {path} failed. {type(error).__name__}: {error}") from error
    function = getattr(module, name, None)
    if not callable(function):
        own = [found for found, value in vars(module).items() if inspect.getmodule(value) is module]
        raise InputError(f"{key}: {path} has no function {name}. {suggest(name, own)}")
    return function  # type: ignore[no-any-return]


def choose(
    key: str, value: str, built_in: Mapping[str, Callable[..., Any]], shipped: Mapping[str, str] | None = None
) -> Callable[..., Any]:
    """Return the built-in function or the user's function that a setting names."""
    if is_reference(value):
        return load_function(key, value, shipped)
    if value not in built_in:
        raise InputError(
            f'{key} = "{value}" is unknown. {suggest(value, built_in)} For your own, write FILE.py:FUNCTION.'
        )
    return built_in[value]


def forget_loaded() -> None:
    """Have the next run execute the user's files anew, so that it inherits none of their global state."""
    _execute.cache_clear()


def _split(value: str) -> tuple[Path, str]:
    path, colon, function = value.rpartition(":") if is_reference(value) else (value, "", "")
    return Path(path), colon + function


def _read(key: str, reference: str) -> str:
    path = Path(reference.rpartition(":")[0])
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{key}: cannot read {path}: {error}. Check the path.") from error


@cache
def _execute(path: str, source: str) -> ModuleType:
    """Run the text itself, so that an edited or shipped file is never served from a stale import."""
    module = ModuleType("cellfed_user_" + hashlib.sha256(f"{path}\n{source}".encode()).hexdigest()[:16])
    module.__file__ = path
    sys.modules[module.__name__] = module
    if (folder := str(Path(path).parent)) not in sys.path:
        sys.path.append(folder)
    exec(compile(source, path, "exec"), vars(module))
    return module
