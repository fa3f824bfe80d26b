import errno
import os
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, cellfed, finish, train

from cellfed_server.training import loop, recorder
from channel_emulator.errors import InputError, RunError
from channel_emulator.runs.files import replace_file
from channel_emulator.runs.folder import RunFolder
from channel_emulator.runs.writer import RunWriter

RULE = f"{ROOT / 'examples' / 'own-rule' / 'age_aware.py'}:schedule"
FIXTURE = ROOT / "tests" / "fixtures" / "format-1" / "run"


def interrupted(path, values, monkeypatch, before_round=4):
    real = loop._Loop._train_round

    def train_round(self, number):
        if number == before_round:
            raise KeyboardInterrupt
        return real(self, number)

    with monkeypatch.context() as patch:
        patch.setattr(loop._Loop, "_train_round", train_round)
        with pytest.raises(KeyboardInterrupt):
            train(path, values)
    return RunFolder(path)


def timeless(folder):
    return [line | {"wall_seconds": 0} for line in folder.rounds()]


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir() if file.name != ".lock"}


@pytest.mark.parametrize(
    "values",
    [
        {"radio.scheme": "analog", "learning.strategy": "fedadam", "learning.schedule": "cosine"},
        {"learning.strategy": "fedavgm", "fleet.population": "nodes", "radio.scheduler": "proportional-fair"},
        {
            "cell.mobility": "static",
            "radio.error_feedback": True,
            "radio.top_fraction": 0.01,
            "radio.scheduler": RULE,
        },
        {
            "cell.mobility": "moving",
            "cell.radius_m": 100,
            "radio.rate": "adaptive",
            "learning.record_gradient_norm": True,
        },
    ],
)
def test_a_resumed_run_is_the_unbroken_run(tmp_path, monkeypatch, values):
    whole, broken = train(tmp_path / "whole", values), interrupted(tmp_path / "broken", values, monkeypatch)
    assert (broken.summary()["status"], broken.summary()["rounds"]) == ("stopped", 3)
    with (broken.path / "rounds.jsonl").open("a") as log:
        log.write('{"round": 4}\n{"round": 5, "in_c')
    varying = {"wall_seconds": 0, "created_at": 0}
    assert finish(broken) | varying == whole.summary() | varying
    assert timeless(broken) == timeless(whole)
    assert (broken.path / "cells.jsonl").read_bytes() == (whole.path / "cells.jsonl").read_bytes()


def test_a_full_disk_is_named_and_the_last_checkpoint_stays_whole(tmp_path, monkeypatch):
    whole, broken = train(tmp_path / "whole"), interrupted(tmp_path / "broken", {}, monkeypatch)
    saved, real_fsync = (broken.path / "checkpoint.safetensors").read_bytes(), os.fsync

    def fsync(descriptor):
        if os.fstat(descriptor).st_size > 100_000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real_fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        patch.setattr(recorder, "CHECKPOINT_SECONDS", 0)
        with pytest.raises(RunError, match=r"checkpoint\.safetensors: No space left"):
            finish(broken)
    assert broken.summary()["status"] == "failed"
    assert (broken.path / "checkpoint.safetensors").read_bytes() == saved
    assert finish(broken)["model_sha256"] == whole.summary()["model_sha256"]


def flip_last_byte(content):
    return content[:-1] + bytes([content[-1] ^ 1])


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (
            "summary.json",
            lambda content: content.replace(b'"format": 1', b'"format": 2'),
            "format 2.*Upgrade",
        ),
        ("summary.json", lambda content: content[:20], "summary.json is damaged"),
        ("checkpoint.safetensors", lambda content: content[:-9], "checkpoint.safetensors is damaged"),
        ("checkpoint.safetensors", flip_last_byte, "checksum"),
        ("rounds.jsonl", lambda content: content[:50], "rounds.jsonl is damaged"),
        ("rounds.jsonl", lambda content: b"\0" + content[1:], "rounds.jsonl is damaged"),
        ("scenario.toml", lambda content: content.replace(b"seed = 0", b"seed = 1"), "seed.*has changed"),
    ],
)
def test_a_damaged_newer_or_edited_folder_is_refused_untouched(tmp_path, monkeypatch, name, damage, message):
    folder = interrupted(tmp_path, {}, monkeypatch)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        finish(folder)
    assert contents(tmp_path) == before


def test_an_edited_rule_file_is_not_resumed(tmp_path, monkeypatch):
    rule = tmp_path / "rule.py"
    rule.write_text("def pick(view):\n    return [0]\n")
    folder = interrupted(tmp_path / "run", {"radio.scheduler": f"{rule}:pick"}, monkeypatch)
    rule.write_text("def pick(view):\n    return [1]\n")
    with pytest.raises(InputError, match=r"radio\.scheduler, or the file that it names, has changed"):
        finish(folder)


def test_data_with_one_edited_sample_is_not_resumed(tmp_path, monkeypatch):
    inputs, data = np.ones((8000, 2)), tmp_path / "data.npz"
    np.savez(data, x=inputs, y=np.arange(8000) % 2)
    folder = interrupted(tmp_path / "run", {"learning.dataset": str(data)}, monkeypatch)
    inputs[1, 0] = 2
    np.savez(data, x=inputs, y=np.arange(8000) % 2)
    with pytest.raises(InputError, match=r"learning\.dataset.*has changed"):
        finish(folder)


def test_two_resumes_cannot_both_write(tmp_path, monkeypatch):
    with closing(RunWriter(interrupted(tmp_path, {}, monkeypatch))):
        second = cellfed("resume", tmp_path)
    assert (second.returncode, "Another process is writing" in second.stderr) == (2, True)


def test_a_folder_of_format_1_opens_and_resumes(tmp_path):
    folder = RunFolder(shutil.copytree(FIXTURE, tmp_path / "run"))
    before = folder.rounds()
    assert [line["delivered"] for line in before] == [
        cell["status"].count(0) for cell, _ in folder.follow("cells.jsonl")
    ]
    assert (folder.summary()["status"], len(before)) == ("stopped", 3)
    assert finish(folder)["status"] == "finished"
    assert folder.rounds()[:3] == before
    assert folder.rounds()[-1]["loss"] < before[-1]["loss"]


def test_a_file_that_a_reader_holds_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    refusals, real = [PermissionError(errno.EACCES, "in use")] * 2, Path.replace

    def replace(source, target):
        if refusals:
            raise refusals.pop()
        return real(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    replace_file(tmp_path / "summary.json", b"new")
    assert contents(tmp_path) == {"summary.json": b"new"}
