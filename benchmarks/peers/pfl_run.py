"""pfl-research. Run it alone, or under torchrun for a worker on each core."""

import os
from itertools import cycle
from typing import Any

import torch
from pfl.aggregate.simulate import SimulatedBackend
from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
from pfl.callback.base import TrainingProcessCallback
from pfl.data.federated_dataset import FederatedDataset
from pfl.hyperparam import NNEvalHyperParams, NNTrainHyperParams
from pfl.metrics import Metrics
from pfl.model.pytorch import PyTorchModel
from torch import Tensor, nn

from benchmarks.peers.task import LEARNING_RATE, SETTINGS, build_model, device_data, stamp_round


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = build_model()

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.network(inputs), labels)

    def metrics(self, inputs: Tensor, labels: Tensor) -> dict[str, Any]:
        return {}


class Stamps(TrainingProcessCallback):
    def after_central_iteration(self, *arguments: Any, **keywords: Any) -> tuple[bool, Metrics]:
        if os.environ.get("RANK", "0") == "0":
            stamp_round()
        return False, Metrics()


def main() -> None:
    classifier, devices = Classifier(), range(SETTINGS.devices)
    data = FederatedDataset.from_slices(
        {device: list(device_data(device)) for device in devices}, cycle(devices).__next__
    )
    FederatedAveraging().run(
        NNAlgorithmParams(
            central_num_iterations=SETTINGS.rounds,
            evaluation_frequency=SETTINGS.rounds + 1,
            train_cohort_size=SETTINGS.devices,
            val_cohort_size=0,
        ),
        SimulatedBackend(data, None),
        PyTorchModel(classifier, torch.optim.SGD, torch.optim.SGD(classifier.parameters(), lr=1.0)),
        NNTrainHyperParams(local_num_epochs=1, local_learning_rate=LEARNING_RATE, local_batch_size=None),
        NNEvalHyperParams(local_batch_size=None),
        callbacks=[Stamps()],
    )
    if torch.distributed.is_initialized():  # or its threads sometimes abort the process as it ends
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
