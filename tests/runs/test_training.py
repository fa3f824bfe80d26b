"""In-process runs, from the scenario to the folder."""

import hashlib
import json
import tempfile
import tomllib
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import QUICK, ROOT, scenario, train
from torch.nn import functional

from cellfed_client.data.catalog import load_dataset
from cellfed_client.data.partition import Partition
from cellfed_server.flower_internals.control import APP
from cellfed_server.model_size import model_layout
from cellfed_server.training.preparation import Prepared
from channel_emulator.channel import Channel
from channel_emulator.errors import InputError
from channel_emulator.transmission import Status

ONE_ROUND = {
    "learning.rounds": 1,
    "radio.scheme": "ideal",
    "cell.density": 1,
    "learning.samples_per_device": 230,
}


def textbook_cnn(w, images):
    x = functional.max_pool2d(
        functional.relu(functional.conv2d(images, w["conv1.weight"], w["conv1.bias"])), 2
    )
    x = functional.max_pool2d(functional.relu(functional.conv2d(x, w["conv2.weight"], w["conv2.bias"])), 2)
    x = functional.relu(functional.linear(x.flatten(1), w["fc1.weight"], w["fc1.bias"]))
    return functional.linear(x, w["fc2.weight"], w["fc2.bias"])


@pytest.mark.parametrize(
    ("values", "steps", "mu"),
    [
        ({}, 1, 0),
        (
            {
                "learning.local_steps": 2,
                "learning.strategy": "fedprox",
                "learning.strategy_params.proximal_mu": 3,
            },
            2,
            3,
        ),
    ],
)
def test_a_round_is_the_textbook_step_on_the_paper_s_cnn(tmp_path, values, steps, mu):
    folder = train(tmp_path, ONE_ROUND | {"learning.model": "cnn"} | values)
    with closing(Prepared(folder.scenario())) as prepared:
        start, spec = (
            {key: torch.tensor(one) for key, one in prepared.host.trainer.network.initial.items()},
            prepared.job.data,
        )
        assert prepared.layout.trainable.sizes == model_layout(folder.scenario()).trainable.sizes
        assert prepared.layout.trainable.size == 582_026
    data, ends = load_dataset("mnist-sample").train, []
    for device in next(folder.follow("cells.jsonl"))[0]["device"]:
        own = data.take(Partition(folder.scenario(), data.targets).rows(device, 0))
        images = (torch.tensor(own.inputs).float() - spec.channel_mean[0]) / spec.channel_deviation[0]
        w = start
        for _ in range(steps):
            gradient = torch.func.grad(lambda w, x, y: functional.cross_entropy(textbook_cnn(w, x), y))
            slopes = gradient(w, images, torch.tensor(own.targets))
            w = {key: w[key] - 0.1 * (slopes[key] + mu * (w[key] - start[key])) for key in w}
        ends.append(w)
    assert len(ends) > 1
    for key, ours in safetensors.torch.load_file(folder.path / "model.safetensors").items():
        expected = torch.stack([end[key] for end in ends]).mean(0) - start[key]
        assert (ours - start[key] - expected).norm() < 1e-3 * expected.norm()


def test_the_folder_tells_the_run_and_training_uses_the_surveyed_radio(tmp_path):
    folder = train(tmp_path / "run", {"learning.rounds": 7})
    lines, summary, channel = folder.rounds(), folder.summary(), Channel(folder.scenario())
    assert [line["round"] for line in lines if line["accuracy"] is not None] == [3, 6, 7]
    slot = (16 * 199_210 + 6 * 32) * 8 / 1e6
    for line, (cell, _) in zip(lines, folder.follow("cells.jsonl"), strict=True):
        status = channel.transmit(channel.place(line["round"]), 1).access.status
        assert (line["in_cell"], line["delivered"], line["failed"]) == (
            status.size,
            np.sum(status == Status.DELIVERED),
            0,
        )
        assert [sir_db >= 0 for sir_db in cell["sir_db"]] == [code == 0 for code in cell["status"]]
        assert line["air_seconds"] == pytest.approx(line["round"] * slot)
    assert (summary["format"], summary["status"], summary["rounds"]) == (1, "finished", 7)
    assert (summary["accuracy"], summary["air_seconds"]) == (lines[-1]["accuracy"], lines[-1]["air_seconds"])
    assert (
        summary["model_sha256"]
        == hashlib.sha256((folder.path / "model.safetensors").read_bytes()).hexdigest()
    )
    assert not (folder.path / "checkpoint.safetensors").exists()


@pytest.mark.parametrize(
    "values",
    [
        {"learning.model": "cnn", "learning.samples_per_device": 150, "learning.rounds": 2},
        {"radio.scheme": "analog", "radio.mask_fraction": 0.5, "learning.precision": "bfloat16"},
        {
            "learning.model": "cnn-batchnorm",
            "learning.local_epochs": 1,
            "learning.batch_size": 19,
            "learning.rounds": 2,
        },
        {"learning.strategy": "fedmedian", "fleet.population": "nodes"},
    ],
)
def test_the_number_of_cores_changes_no_bit(tmp_path, values):
    hashes = {train(tmp_path / str(cores), values, cores).summary()["model_sha256"] for cores in (1, 3)}
    assert len(hashes) == 1
    assert train(tmp_path / "other", values | {"seed": 1}).summary()["model_sha256"] not in hashes


@pytest.mark.parametrize("scheme", ["digital", "analog"])
def test_training_everyone_changes_no_bit(tmp_path, scheme):
    first, second = (
        train(tmp_path / str(all), {"radio.scheme": scheme, "fleet.train_all": all}) for all in (False, True)
    )
    assert first.summary()["model_sha256"] == second.summary()["model_sha256"]


def test_a_run_stops_with_the_model_that_reached_the_target(tmp_path):
    reached = train(tmp_path / "a", {"learning.target_accuracy": 0.6, "learning.rounds": 100})
    summary, accuracies = (
        reached.summary(),
        [line["accuracy"] for line in reached.rounds() if line["accuracy"]],
    )
    assert max(accuracies[:-1]) < 0.6 <= accuracies[-1]
    assert summary["air_seconds_to_target"] == summary["air_seconds"] == reached.rounds()[-1]["air_seconds"]
    assert (
        train(tmp_path / "b", {"learning.rounds": summary["rounds"]}).summary()["model_sha256"]
        == summary["model_sha256"]
    )


def test_empty_rounds_are_recorded_and_leave_the_model_alone(tmp_path):
    lines = train(tmp_path, {"cell.density": 0.2, "learning.rounds": 12, "learning.eval_every": 1}).rounds()
    assert 0 < sum(line["delivered"] == 0 for line in lines[1:]) < 11
    for before, line in pairwise(lines):
        assert (line["loss"] == before["loss"]) == (line["delivered"] == 0)
        assert line["air_seconds"] > before["air_seconds"]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"cell.mobility": "low", "radio.sir_threshold_db": 60}, "every round is the same"),
        ({"cell.mobility": "static", "cell.density": 1e-6}, "holds no device"),
    ],
)
def test_a_cell_that_can_never_deliver_ends_at_once(tmp_path, values, reason):
    summary = train(tmp_path, values).summary()
    assert (summary["status"], summary["rounds"]) == ("empty_cell", 1)
    assert reason in summary["message"]
    assert 0 < summary["accuracy"] < 0.3


@pytest.mark.parametrize(
    "values", [{}, {"radio.scheme": "analog", "radio.analog_scale": 1e12}, {"learning.local_steps": 9}]
)
def test_a_diverged_model_ends_the_run_and_no_file_holds_nan(tmp_path, values):
    folder = train(tmp_path, {"learning.learning_rate": 1e6, "learning.rounds": 30} | values)
    assert folder.summary()["status"] == "diverged"
    assert folder.summary()["rounds"] == len(folder.rounds()) < 30
    assert all(
        one.isfinite().all() for one in safetensors.torch.load_file(tmp_path / "model.safetensors").values()
    )
    for name in ("rounds.jsonl", "cells.jsonl"):
        for line in (tmp_path / name).read_text().splitlines():
            json.loads(line, parse_constant=pytest.fail)


def test_time_scale_paces_rounds(tmp_path):
    for line in train(tmp_path, {"fleet.time_scale": 0.004, "learning.rounds": 3}).rounds():
        assert line["wall_seconds"] >= 0.004 * line["air_seconds"] - 1e-3


@pytest.mark.parametrize(
    "strategy", ["fedavgm", "fedadam", "fedadagrad", "fedyogi", "fedtrimmedavg", "multikrum", "bulyan"]
)
def test_each_strategy_learns_with_its_defaults(tmp_path, strategy):
    assert (
        train(
            tmp_path, {"learning.strategy": strategy, "learning.local_steps": 3, "learning.rounds": 12}
        ).summary()["accuracy"]
        > 0.5
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"learning.strategy": "krum", "radio.scheme": "analog"}, "Krum needs single updates"),
        (
            {"learning.strategy": "fedavgm", "learning.strategy_params.momentum": 0.9},
            "Did you mean server_momentum",
        ),
        ({"learning.strategy": "fedtrimmedavg", "learning.strategy_params.beta": 0.9}, "beta"),
        ({"learning.samples_per_device": 9000}, "only 8000 samples"),
        ({"learning.dataset": "mnst"}, "Did you mean mnist"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_round_one(values, message):
    with pytest.raises(InputError, match=message):
        Prepared(scenario(QUICK | values))


ANY_SETTINGS = st.fixed_dictionaries(
    {"seed": st.integers(0, 2**62), "radio.scheme": st.sampled_from(["digital", "analog", "ideal"])},
    optional={
        "cell.density": st.floats(0, 8),
        "cell.radius": st.floats(1e-3, 1.5),
        "cell.shape": st.sampled_from(["hexagon", "disk"]),
        "cell.area_side": st.floats(2, 1e6),
        "cell.mobility": st.sampled_from(["high", "low", "static", "moving"]),
        "cell.radius_m": st.floats(1, 1e5),
        "radio.path_loss_exponent": st.floats(2.0001, 10),
        "radio.subcarriers": st.integers(1, 64),
        "radio.sir_threshold_db": st.floats(-60, 60),
        "radio.bits": st.integers(1, 16),
        "radio.fade_cutoff": st.floats(1e-6, 20),
        "radio.scheduler": st.sampled_from(["hopping", "random", "round-robin", "proportional-fair"]),
        "radio.power_control": st.sampled_from(["auto", "full", "fractional", "min-error"]),
        "radio.top_fraction": st.floats(1e-9, 1),
        "radio.mask_fraction": st.floats(1e-9, 1),
        "radio.estimate_error": st.floats(0, 0.99),
        "radio.path_loss": st.sampled_from(["power-law", "uma", "umi"]),
        "radio.rician_k_db": st.floats(-30, 30),
        "radio.shadowing_db": st.floats(0, 12),
        "radio.rate": st.sampled_from(["fixed", "adaptive"]),
        "radio.retransmissions": st.integers(0, 2),
        "radio.deadline_seconds": st.floats(1e-3, 1e3),
        "learning.partition": st.sampled_from(["iid", "dirichlet", "shards", "position"]),
        "learning.batch_size": st.integers(1, 30),
        "fleet.population": st.sampled_from(["poisson", "nodes"]),
    },
)


@settings(max_examples=60)
@given(ANY_SETTINGS)
def test_any_scenario_runs_a_round_or_is_refused_by_key(values):
    try:
        scenario(values)
    except InputError as error:
        assert any(key in str(error) for key in values)
        return
    with tempfile.TemporaryDirectory() as path:
        folder = train(Path(path), values | {"learning.rounds": 1})
        assert folder.summary()["status"] in ("finished", "empty_cell", "diverged")
        for line in folder.rounds():
            assert line["in_cell"] == sum(line[key] for key in ("delivered", "outage", "silent", "late"))


def test_the_checkout_and_the_station_start_the_same_flower_app():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["flwr"]["app"]
    assert {key: declared[key] for key in APP} == APP
