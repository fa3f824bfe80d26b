"""Read scenarios from TOML and KEY=VALUE text, and write them back."""

import copy
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from channel_emulator.errors import InputError, suggest
from channel_emulator.scenario import Scenario
from channel_emulator.settings import Table
from channel_emulator.user_code import PATH_KEYS, anchor

MAX_FILE_BYTES = 1_000_000
TABLES: dict[str, type[Table]] = {
    name: type(field.default) for name, field in Scenario.model_fields.items() if name != "seed"
}
KEYS = ["seed", *(f"{name}.{key}" for name, table in TABLES.items() for key in table.model_fields)]


def load_scenario(path: Path | str | None = None, overrides: Iterable[str] = ()) -> Scenario:
    """Return the defaults, changed by the file and then by each `KEY=VALUE`."""
    values = {} if path is None else anchor_paths(flatten(read_toml(Path(path))), Path(path).parent)
    return build_scenario(values | parse_overrides(overrides))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes. Is it the right file?")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(_explain_syntax(path, text, str(error))) from error


def _explain_syntax(path: Path, text: str, problem: str) -> str:
    lines = text.split("\n")
    found = re.search(r"at line (\d+)", problem)
    number = int(found[1]) if found else len(lines)
    line = lines[number - 1].strip()
    if "overwrite" in problem or "twice" in problem:
        remedy = "This is set twice: keep one."
    elif re.search(r"=\s*[-+]?\d+,\d", line):
        remedy = "Write numbers with a decimal point and no commas."
    else:
        remedy = f'{problem}. Write key = value, with text in "straight quotes".'
    return f"{path}, line {number}: {line!r}. {remedy}"


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    """Parse `KEY=VALUE` texts. A value is TOML, or else plain text."""
    values: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not equals:
            raise InputError(f"--set {override}: write KEY=VALUE, as in cell.density=10.")
        try:
            values[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            values[key] = text
    return anchor_paths(flatten(values), Path.cwd())


def flatten(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Turn nested tables into one mapping of dotted keys."""
    values: dict[str, Any] = {}
    for key, value in _leaves(tables, ""):
        if key in values:
            raise InputError(f"{key} is set twice: keep one.")
        values[key] = value
    return values


def _leaves(tables: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in tables.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def anchor_paths(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Make the paths among dotted `values` absolute, taking them as relative to `folder`."""
    return {
        key: anchor(key, value, folder) if key in PATH_KEYS and isinstance(value, str) else value
        for key, value in values.items()
    }


def build_scenario(values: Mapping[str, Any]) -> Scenario:
    """Validate a mapping of dotted keys."""
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *parents, leaf = key.split(".", 2)
        if ".".join(key.split(".")[:2]) not in KEYS:
            raise InputError(f"Unknown key {key} = {value!r}. {_suggest_key(key)}")
        table = nested
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise InputError(f"{key} and {'.'.join(parents)} are both set: keep one.")
        table[leaf] = copy.deepcopy(value)
    try:
        return Scenario.model_validate(nested)
    except ValidationError as error:
        raise InputError(_explain_value(error)) from error


def changed(scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
    """Return `scenario` with some dotted keys replaced."""
    return build_scenario(flatten(scenario.model_dump()) | dict(values))


def _suggest_key(key: str) -> str:
    leaf = key.rpartition(".")[2].lower()
    misplaced = [known for known in KEYS if known.rpartition(".")[2] == leaf]
    if misplaced:
        return f"Did you mean {' or '.join(misplaced)}?"
    if key.startswith("sweep."):
        return "A file with a [sweep] table is a study: run it with `cellfed sweep`."
    hint = suggest(key.lower(), KEYS)
    return hint if hint.startswith("Did") else "`cellfed init` lists every key."


def _explain_value(error: ValidationError) -> str:
    problems = error.errors()
    first = problems[0]
    if first["type"] == "value_error":
        return str(first["ctx"]["error"])
    path = first["loc"][: 3 if str(first["loc"][:2][-1]).endswith(("_params", "positions")) else 2]
    wants = dict.fromkeys(
        problem["msg"].removeprefix("Input should be ")
        for problem in problems
        if problem["loc"][: len(path)] == path
    )
    has_comma = re.fullmatch(r"[-+]?\d+,\d+", str(first["input"]))
    remedy = " Write numbers with a decimal point and no commas." if has_comma else ""
    return f"{'.'.join(map(str, path))} = {first['input']!r}: it should be {' or '.join(wants)}.{remedy}"


def to_toml(scenario: Scenario) -> str:
    """Every setting, resolved. Unset ones are left out, since TOML has no null."""
    return tomli_w.dumps(scenario.model_dump(exclude_none=True))


def template() -> str:
    """The default scenario with every key described and commented out."""
    lines = [f"# {Scenario.model_fields['seed'].description}", "seed = 0"]
    for name, table in TABLES.items():
        lines += ["", f"[{name}]"]
        for key, field in table.model_fields.items():
            if field.default is None or field.default == {}:
                setting = f"{key} = {'' if field.default is None else '{}'}".strip()
            else:
                setting = tomli_w.dumps({key: field.default}).strip()
            lines += [f"# {field.description}", f"# {setting}", ""]
        lines.pop()
    return "\n".join(lines) + "\n"
