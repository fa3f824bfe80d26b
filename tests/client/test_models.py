"""Users' own models and data functions."""

import numpy as np
import pytest
import safetensors.numpy
import torch
from support import QUICK, scenario, train

from cellfed_client.job import Job
from cellfed_client.learning.network import Network
from channel_emulator.errors import InputError

SOURCE = """
import torch
from torch import nn

def plain():
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 10))

def half():
    return plain().bfloat16()

def dropout(outputs):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(32), nn.Dropout(0.5), nn.Linear(32, outputs))

def frozen():
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 64).requires_grad_(False), nn.Linear(64, 10))

class Views(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.out, self.unused = nn.Conv2d(1, 4, 7, 3), nn.Linear(256, 10), nn.Linear(2, 2)
    def forward(self, x):
        return self.out(self.conv(x).view(-1, 256))

class Centres(nn.Linear):
    def __init__(self):
        super().__init__(784, 10)
    def forward(self, x):
        return super().forward((x - x.mean(0)).flatten(1))

def too_few():
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 9))

def wrong_input():
    return nn.Linear(5, 10)

def not_a_model():
    return 3

def torch_data():
    inputs = torch.arange(100.0)[:, None] / 50 - 1
    both = torch.utils.data.TensorDataset(inputs, (inputs[:, 0] > 0).long())
    return both, both

def one_set():
    return torch_data()[0].tensors
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    return lambda name: f"{tmp_path / 'mine.py'}:{name}"


def network(model):
    job, dataset = Job.of(scenario(QUICK | {"learning.model": model}))
    return Network(job, dataset.train)


@pytest.mark.parametrize("name", ["plain", "half", "dropout", "Views"])
def test_a_function_is_enough_and_any_number_of_cores_gives_the_same_bits(tmp_path, own, name):
    values = {"learning.model": own(name), "learning.samples_per_device": 250}
    first, second = (train(tmp_path / str(cores), values, cores).summary() for cores in (1, 4))
    assert first["model_sha256"] == second["model_sha256"]
    assert first["accuracy"] > 0.4


def test_frozen_weights_are_neither_sent_nor_perturbed(tmp_path, own):
    summary = train(tmp_path / "run", {"learning.model": own("frozen"), "radio.scheme": "analog"}).summary()
    saved = safetensors.numpy.load_file(tmp_path / "run" / "model.safetensors")
    assert np.array_equal(saved["1.weight"], network(own("frozen")).initial["1.weight"])
    assert summary["air_seconds"] == pytest.approx(6 * 650 * 8 / 1e6)


def test_only_a_model_that_treats_samples_alone_is_split_into_chunks(own):
    splits = [
        network(name).splits_into_chunks for name in ("cnn", own("dropout"), own("Centres"), "cnn-batchnorm")
    ]
    assert splits == [True, True, False, False]


@pytest.mark.parametrize("scheme", ["digital", "analog"])
def test_batch_norm_statistics_stay_sound(tmp_path, scheme):
    train(
        tmp_path,
        {"learning.model": "cnn-batchnorm", "radio.scheme": scheme, "radio.bits": 2, "learning.rounds": 3},
    )
    saved = safetensors.numpy.load_file(tmp_path / "model.safetensors")
    assert (saved["norm1.num_batches_tracked"].dtype, saved["norm1.num_batches_tracked"]) == (np.int64, 3)
    assert np.all((saved["norm2.running_var"] > 0) & (saved["norm2.running_var"] != 1))


def test_torchvision_s_models_take_grey_images():
    assert network("resnet18").layout.trainable.size == 11_181_642


@pytest.mark.parametrize("name", ["torch_data", "one_set"])
def test_a_data_function_may_return_tensors_or_torch_data_sets(tmp_path, own, name):
    assert (
        train(tmp_path / "run", {"learning.dataset": own(name), "learning.rounds": 20}).summary()["accuracy"]
        > 0.9
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("too_few", "label 9 is out of range"),
        ("wrong_input", r"fails on uint8 inputs of shape \(1, 28, 28\)"),
        ("not_a_model", "returned int"),
        ("plane", "no function plane. Did you mean plain"),
    ],
)
def test_a_faulty_model_is_named_before_round_one(own, name, message):
    with pytest.raises(InputError, match=message):
        network(own(name))


def test_a_broken_import_is_named(tmp_path):
    (tmp_path / "broken.py").write_text("import not_installed_anywhere\n")
    with pytest.raises(InputError, match=r"learning\.model.*broken\.py.*not_installed_anywhere"):
        network(f"{tmp_path / 'broken.py'}:model")


@pytest.mark.parametrize("scheme", ["digital", "analog"])
def test_a_gpu_agrees_with_the_cpu_or_is_refused_where_there_is_none(tmp_path, scheme):
    values = {"radio.scheme": scheme, "learning.device": "cuda"}
    if not torch.cuda.is_available():
        with pytest.raises(InputError, match="no such device"):
            train(tmp_path / "gpu", values)
        return
    gpu, cpu = train(tmp_path / "gpu", values), train(tmp_path / "cpu", {"radio.scheme": scheme})
    assert gpu.summary()["loss"] == pytest.approx(cpu.summary()["loss"], rel=1e-3)
