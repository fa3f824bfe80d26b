"""What the dashboard relies on in each file. Anything that does not fit counts as damage."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from channel_emulator.errors import InputError


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    @classmethod
    def parse(cls, content: Any, source: Path) -> Self:
        """`content` is JSON text, or what it was parsed to."""
        try:
            return (cls.model_validate_json if isinstance(content, bytes) else cls.model_validate)(content)
        except ValidationError as error:
            first = error.errors()[0]
            problem = ": ".join([*map(str, first["loc"]), first["msg"]])
            raise InputError(f"{source} is damaged: {problem}. Restore it from a copy.") from error

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            return cls.parse(path.read_bytes(), path)
        except FileNotFoundError:
            return None


class Totals(Record):
    """The fields that a summary shares with its last round."""

    air_seconds: float = 0.0
    wall_seconds: float = 0.0
    energy: float = 0.0
    uplink_bytes: int = 0
    accuracy: float | None = None
    loss: float | None = None


class Summary(Totals):
    status: str
    rounds: int
    message: str | None = None
    source: str = "cellfed"
    created_at: str = ""
    delivered: int = 0
    empty_rounds: int = 0
    rounds_to_target: int | None = None
    air_seconds_to_target: float | None = None
    never_heard: list[str] = []


class Round(Totals):
    round: int
    in_cell: int
    delivered: int
    outage: int = 0
    silent: int = 0
    late: int = 0
    failed: int = 0
    train_loss: float | None = None
    metric: float | None = None
    gradient_norm_squared: float | None = None
    analog_error: float | None = None
    analog_error_expected: float | None = None
    cell_offset: int | None = Field(default=None, ge=0)


class Transmitters(Record):
    x: list[float]
    y: list[float]
    subcarrier: list[int]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({len(value) for value in vars(self).values() if isinstance(value, list)}) > 1:
            raise ValueError("its lists differ in length")
        return self


class CellRound(Transmitters):
    round: int
    device: list[int]
    name: list[str | None] | None
    sir_db: list[float | None]
    status: list[int]
    interferers: Transmitters


class Node(Record):
    name: str
    online: bool
    last_contact: float | None = None
    architecture: str | None = None
    cores: int | None = None
    problem: str | None = None
    busy_seconds: float | None = None
    devices: int = 0
    compute_seconds: float | None = None
    transfer_seconds: float | None = None
    updates: int = 0
    bytes_down: int = 0
    bytes_up: int = 0
    failures: int = 0


class Fleet(Record):
    updated_at: float
    nodes: list[Node]


class Station(Fleet):
    address: str
    run: str | None = None
