"""A scenario: the seed, the cell, the radio, what is learned and by which fleet."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from channel_emulator.settings import Cell, Choice, Name, Parameters, Radio, Table, Whole

MAX_ROUNDS = 10_000_000
MAX_FLEET_DEVICES = 10_000
WALL_TIME_KEYS = ("fleet.deadline_seconds", "fleet.time_scale")
"""These change how long a run takes, and none of its results."""

Point = Annotated[list[float], Field(min_length=2, max_length=2)]


class Learning(Table):
    """The model, the data and the optimiser."""

    dataset: Name = "mnist-sample"
    """mnist-sample, mnist, fashion-mnist, cifar-10, a ./path to an .npz or a folder, or FILE.py:FUNCTION."""
    model: Name = "cnn"
    """cnn (the paper's), cnn-batchnorm, mlp, a torchvision name such as resnet18, or FILE.py:FUNCTION."""
    rounds: Whole = Field(default=200, ge=1, le=MAX_ROUNDS)
    """The most rounds to run."""
    target_accuracy: float | None = Field(default=None, gt=0, le=1)
    """Stop at the first evaluation that reaches this share, such as 0.95."""
    stop_at_target: bool = True
    """False: note when the target is reached, and go on. In a study the default is false."""
    eval_every: Whole = Field(default=10, ge=1)
    """Evaluate every so many rounds, and in the last."""
    eval_samples: Whole | None = Field(default=None, ge=1)
    """Evaluate on this many test samples, evenly spread. Unset: all."""
    learning_rate: float = Field(default=0.1, gt=0, le=1e12)
    """Step size (μ), of the server under FedSGD and of the devices otherwise."""
    schedule: Choice[Literal["constant", "cosine", "linear", "inverse-sqrt"]] = "constant"
    """How the learning rate falls over the rounds."""
    samples_per_device: Whole = Field(default=200, ge=1, le=1_000_000)
    """Drawn at random from the training set."""
    local_steps: Whole = Field(default=1, ge=1, le=1_000_000)
    """Above 1, a device trains locally and sends the change of its weights."""
    local_epochs: Whole | None = Field(default=None, ge=1, le=10_000)
    """Passes over the device's data, in place of local_steps."""
    batch_size: Whole | None = Field(default=None, ge=1)
    """Samples in a step. Unset: all of the device's."""
    strategy: Choice[
        Literal[
            "fedsgd",
            "fedavg",
            "fedavgm",
            "fedadam",
            "fedadagrad",
            "fedyogi",
            "fedprox",
            "fedmedian",
            "fedtrimmedavg",
            "krum",
            "multikrum",
            "bulyan",
        ]
    ] = "fedsgd"
    """FedSGD, or one of Flower's strategies."""
    strategy_params: Parameters = Field(default={})
    """Keyword arguments of the strategy, such as server_momentum or proximal_mu."""
    partition: Choice[Literal["iid", "dirichlet", "shards", "position", "local"]] = "iid"
    """What a device sees. position: labels rise from the centre to the edge. local: the node's own files."""
    dirichlet_alpha: float = Field(default=0.5, ge=1e-3, le=1e6)
    """Concentration of the dirichlet partition. Smaller is more skewed."""
    classes_per_device: Whole = Field(default=2, ge=1)
    """Labels that a device holds under the shards partition."""
    position_spread: float = Field(default=0.1, ge=1e-2, le=100)
    """Under the position partition, the share of the cell's area over which a label fades out."""
    loss: Name = "auto"
    """cross-entropy, mse or FILE.py:FUNCTION. auto: cross-entropy for integer labels, else mse."""
    metric: str | None = None
    """FILE.py:FUNCTION, a further figure to record at each evaluation."""
    precision: Choice[Literal["float32", "bfloat16"]] = "float32"
    """Precision of the gradient's arithmetic. Weights stay float32."""
    device: Choice[Literal["cpu", "auto", "cuda", "mps"]] = "cpu"
    """Where gradients are computed. Only the CPU repeats bit for bit."""
    record_gradient_norm: bool = False
    """Record the squared norm of the global gradient in every round, for the convergence criterion."""

    @property
    def sends_gradient(self) -> bool:
        """Whether an update is one gradient, and not the change of the weights."""
        return self.strategy == "fedsgd" and self.local_steps == 1 and self.local_epochs is None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.local_epochs is not None and self.local_steps > 1:
            raise ValueError("learning.local_steps and learning.local_epochs are both set. Keep one.")
        return self


class Fleet(Table):
    """How devices map to real nodes."""

    population: Choice[Literal["poisson", "nodes"]] = "poisson"
    """poisson: nodes host the cell's random devices. nodes: each node is one device."""
    devices: Whole | None = Field(default=None, ge=1, le=MAX_FLEET_DEVICES)
    """With the nodes population: how many to create in process, or to wait for when deployed."""
    positions: dict[str, Point] = Field(default={})
    """With the nodes population: name = [x, y] pins a device. The base station is at [0, 0]."""
    data_dir: str | None = None
    """With the local partition, on one machine: holds NAME.npz or a folder NAME for each device."""
    train_all: bool = False
    """Have every device train, and decide afterwards who was heard."""
    time_scale: float = Field(default=0.0, ge=0, le=1e6)
    """A round lasts at least this multiple of its air time. 1 is real time."""
    deadline_seconds: float = Field(default=3600.0, gt=0, le=1e7)
    """Wall time that a live node gets to answer before its work counts as failed."""


class Scenario(Table):
    """Everything that decides a run's result."""

    seed: Whole = Field(default=0, ge=0, lt=2**63)
    """Every random number is a function of this."""
    cell: Cell = Cell()
    radio: Radio = Radio()
    learning: Learning = Learning()
    fleet: Fleet = Fleet()

    @property
    def has_lasting_devices(self) -> bool:
        """Whether a device of one round can come back in another."""
        return self.fleet.population == "nodes" or self.cell.mobility != "high"

    @model_validator(mode="after")
    def _check(self) -> Self:
        cell, radio, fleet = self.cell, self.radio, self.fleet
        if cell.radius_m is None and (radio.path_loss != "power-law" or radio.noise_figure_db is not None):
            key = "radio.noise_figure_db" if radio.path_loss == "power-law" else "radio.path_loss"
            raise ValueError(f"{key} needs the cell's size in metres: set cell.radius_m.")
        if fleet.population == "poisson":
            self._check_poisson()
        if fleet.positions:
            from channel_emulator.geometry import check_inside  # NumPy, which most input errors never need

            check_inside(cell, fleet.positions)
        return self

    def _check_poisson(self) -> None:
        if self.radio.scheme == "digital" and self.radio.error_feedback and not self.has_lasting_devices:
            raise ValueError(
                'radio.error_feedback needs devices that come back, and cell.mobility = "high" makes new '
                'ones in every round. Choose another mobility, or fleet.population = "nodes".'
            )
        for key, is_set in (
            ("fleet.positions", bool(self.fleet.positions)),
            ("fleet.devices", self.fleet.devices is not None),
            ('learning.partition = "local"', self.learning.partition == "local"),
        ):
            if is_set:
                raise ValueError(f'{key} applies only to named devices: set fleet.population = "nodes".')
