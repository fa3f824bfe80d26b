"""What the station and a node say to each other.

Each message is one ConfigRecord, because every Flower object costs an HTTP request. All nodes of a
round get the same record, which the SuperLink then stores once.
"""

import io
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, RecordDict
from pydantic import BaseModel, Field

from channel_emulator.arrays import NamedArrays
from channel_emulator.errors import BadUpdateError
from channel_emulator.layout import Layout
from channel_emulator.summation import FixedPointSum, is_usable, mean_square
from channel_emulator.upload import Form, Sender, Upload

GREET = "query"
TRAIN = "train"
_RECORD = "cellfed"


class Greeting(BaseModel):
    """A node's answer to its first message, given once it is ready to train."""

    name: str = Field(max_length=200)
    architecture: str = Field(max_length=200)
    cores: int
    version: str = Field(max_length=200)
    problem: str | None = Field(default=None, max_length=10_000)
    """Why it cannot take part."""


class Order(BaseModel):
    """One device's part in a round."""

    device: int
    amplitude: float
    area_share: float
    name: str | None = None


class Request(BaseModel):
    job: str
    """A `Job` as JSON, kept as text so that a node sees at a glance that it is the same one."""
    round: int = 0
    form: Form = "raw"
    learning_rate: float = 0.0
    proximal_mu: float = 0.0
    orders: dict[int, list[Order]] = {}
    """By node id."""


class Result(BaseModel, allow_inf_nan=False):
    device: int
    examples: int = Field(ge=0, le=2**31)
    mean_square: float = Field(ge=0)
    loss: float


class Report(BaseModel, allow_inf_nan=False):
    results: list[Result] = []
    """A device whose update was not a usable number is left out."""
    compute_seconds: float = Field(default=0.0, ge=0)


@dataclass(frozen=True)
class Packet:
    """A JSON header and binary parts."""

    header: str
    parts: list[bytes]

    def to_content(self) -> RecordDict:
        return RecordDict({_RECORD: ConfigRecord({"header": self.header, "parts": self.parts})})

    @classmethod
    def of(cls, content: RecordDict) -> "Packet":
        record: Any = content.config_records.get(_RECORD, {})
        header, parts = record.get("header"), record.get("parts")
        if not isinstance(header, str) or not isinstance(parts, list) or {*map(type, parts)} - {bytes}:
            raise BadUpdateError("it is not a cellfed message")
        return cls(header, parts)

    @property
    def byte_count(self) -> int:
        return len(self.header) + sum(map(len, self.parts))


def model_parts(model: ArrayRecord) -> list[bytes]:
    return [array.data for array in model.values()]


def read_model(parts: list[bytes], layout: Layout) -> NamedArrays:
    return {key: np.load(io.BytesIO(part)) for key, part in zip(layout.dtypes, parts, strict=True)}


def read_uploads(
    packet: Packet, form: Form, layout: Layout, orders: list[Order]
) -> tuple[list[Upload], float]:
    """Check a node's reply, and return its uploads and the seconds it computed.

    The parts are each result's side arrays, then each one's payload, or the one sum of them all.
    """
    try:
        report = Report.model_validate_json(packet.header)
    except ValueError as error:
        raise BadUpdateError("its report is malformed or not finite") from error
    count, amplitudes = len(report.results), {order.device: order.amplitude for order in orders}
    if any(result.device not in amplitudes for result in report.results):
        raise BadUpdateError("it answers for a device that it was not given")
    if len(packet.parts) != count + (min(count, 1) if form == "sum" else count):
        raise BadUpdateError(f"it has {len(packet.parts)} parts for {count} devices")
    size, senders = layout.trainable.size, []
    for result, part in zip(report.results, packet.parts, strict=False):
        side = _read_vector(part, "<f8", layout.side.size)
        if not np.isfinite(side).all() or not is_usable(result.mean_square, size):
            raise BadUpdateError("its values are not finite, or absurdly large")
        senders.append(
            Sender(result.device, result.examples, result.mean_square, side, {"loss": result.loss})
        )
    payloads = packet.parts[count:]
    if form == "encoded":
        uploads = [Upload(form, payload, [sender]) for payload, sender in zip(payloads, senders, strict=True)]
    elif form == "raw":
        uploads = [
            _raw_upload(payload, sender, size) for payload, sender in zip(payloads, senders, strict=True)
        ]
    else:
        uploads = [_sum_upload(payload, senders, size, amplitudes) for payload in payloads]
    return uploads, report.compute_seconds


def _raw_upload(payload: bytes, sender: Sender, size: int) -> Upload:
    update = _read_vector(payload, "<f4", size)
    if not is_usable(mean_square(update), size):
        raise BadUpdateError("its update is not finite, or absurdly large")
    return Upload("raw", update, [sender])


def _sum_upload(payload: bytes, senders: list[Sender], size: int, amplitudes: dict[int, float]) -> Upload:
    units = _read_vector(payload, "<i8", size)
    norms = (
        abs(amplitudes[one.device]) * one.examples * math.sqrt(size * one.mean_square) for one in senders
    )
    if not FixedPointSum.is_within(units, math.fsum(norms)):
        raise BadUpdateError("its sum is larger than its updates allow")
    return Upload("sum", units, senders)


def _read_vector(data: bytes, dtype: str, size: int) -> Any:
    if len(data) != size * np.dtype(dtype).itemsize:
        raise BadUpdateError(f"a part of it has {len(data):,} bytes, for {size:,} numbers")
    return np.frombuffer(data, dtype)
