"""What a sweep asks of a worker process, and its answer. Each crosses a pipe as one line of JSON."""

from pathlib import Path

from pydantic import BaseModel

from channel_emulator.scenario import Scenario


class Order(BaseModel):
    scenario: Scenario
    digests: dict[str, str]
    """Of the user's files, as they were when the sweep began."""
    folder: Path | None = None
    """Where to train the run. None: only time a few rounds."""
    cores: int = 1
    keep_model: bool = False


class Speed(BaseModel):
    """Seconds on one core."""

    start_seconds: float
    update_seconds: float
    evaluation_seconds: float


class Answer(BaseModel):
    error: str | None = None
    cannot_start: bool = False
    """The error is in the input, and showed before round 1."""
    speed: Speed | None = None
