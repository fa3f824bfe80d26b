"""Everything that a resumed run needs, in one safetensors file."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from channel_emulator.arrays import NamedArrays
from channel_emulator.errors import InputError


def to_safetensors(arrays: NamedArrays, metadata: dict[str, str] | None = None) -> bytes:
    return safetensors.numpy.save(
        {key: np.asarray(array, order="C") for key, array in arrays.items()}, metadata
    )


@dataclass(frozen=True)
class Checkpoint:
    arrays: dict[str, NamedArrays]
    """By owner, such as the model or the strategy."""
    state: dict[str, Any]

    def to_bytes(self) -> bytes:
        flat = {
            f"{owner}/{key}": array for owner, group in self.arrays.items() for key, array in group.items()
        }
        contents = json.dumps(
            {"keys": {owner: list(group) for owner, group in self.arrays.items()}, **self.state}
        )
        return to_safetensors(flat, {"contents": contents, "sha256": _digest(contents, flat)})

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                flat = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
            if _digest(metadata.get("contents", ""), flat) != metadata.get("sha256"):
                raise SafetensorError("its checksum does not match")
        except (SafetensorError, OSError) as error:
            raise InputError(
                f"{path} is damaged: {error}. Restore it, or delete it to repeat the run from round 1."
            ) from error
        state = json.loads(metadata["contents"])
        arrays = {
            owner: {key: flat[f"{owner}/{key}"] for key in keys} for owner, keys in state.pop("keys").items()
        }
        return cls(arrays, state)


def _digest(contents: str, arrays: NamedArrays) -> str:
    digest = hashlib.sha256(contents.encode())
    for key in sorted(arrays):
        digest.update(arrays[key].tobytes())
    return digest.hexdigest()
