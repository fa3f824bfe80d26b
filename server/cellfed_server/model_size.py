"""How large a scenario's upload is."""

import numpy as np

from channel_emulator.codec import upload_size
from channel_emulator.layout import Layout
from channel_emulator.scenario import Scenario

# The default model's shapes, so that the radio's commands need not import torch. A test holds them true.
PAPER_CNN_SHAPES = [(32, 1, 5, 5), (32,), (64, 32, 5, 5), (64,), (512, 1024), (512,), (10, 512), (10,)]
MNIST_LIKE = ("mnist-sample", "mnist", "fashion-mnist")


def model_layout(scenario: Scenario) -> Layout:
    if scenario.learning.model == "cnn" and scenario.learning.dataset in MNIST_LIKE:
        return Layout.of(
            {str(index): np.empty(shape, np.float32) for index, shape in enumerate(PAPER_CNN_SHAPES)}
        )
    from cellfed_client.job import Job
    from cellfed_client.learning.network import Network

    job, dataset = Job.of(scenario)
    return Network(job, dataset.train).layout


def scenario_upload_size(scenario: Scenario) -> int:
    """Bits, or symbols under the analog scheme."""
    return upload_size(model_layout(scenario), scenario.radio)
