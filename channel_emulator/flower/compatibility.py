"""What a wrapped strategy needs of the channel, in either of Flower's strategy APIs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flwr.server import strategy as legacy
from flwr.serverapp import strategy as current

from channel_emulator.errors import InputError
from channel_emulator.flower.fedsgd import FedSGD
from channel_emulator.layout import Layout
from channel_emulator.settings import Radio


def _both(*names: str) -> tuple[type[Any], ...]:
    return tuple(getattr(api, name) for name in names for api in (current, legacy) if hasattr(api, name))


_LINEAR: tuple[type[Any], ...] = (
    FedSGD,
    *_both("FedAvg", "FedAvgM", "FedAdam", "FedAdagrad", "FedYogi", "FaultTolerantFedAvg"),
)
_CLIENT_CLIPPING = _both(*(f"DifferentialPrivacyClientSide{kind}Clipping" for kind in ("Fixed", "Adaptive")))
_SERVER_CLIPPING = _both(*(f"DifferentialPrivacyServerSide{kind}Clipping" for kind in ("Fixed", "Adaptive")))
_NEEDS_SINGLE_UPDATES = {
    "it takes their median": _both("FedMedian"),
    "it trims their extremes": _both("FedTrimmedAvg"),
    "it compares them with each other": _both("Krum", "MultiKrum", "Bulyan"),
    "it weights each by its own norm and loss": _both("QFedAvg"),
    "it clips each at the server": _SERVER_CLIPPING,
}
_NOT_ARRAYS = _both("FedXgbBagging", "FedXgbCyclic", "FedXgbNnAvg", "FedAvgAndroid")
_UNCALIBRATED_PRIVACY = _both("DPFedAvgFixed", "DPFedAvgAdaptive")


def _aggregation(kind: type[Any]) -> Any:
    return getattr(kind, "aggregate_train", None) or getattr(kind, "aggregate_fit", None)


class Requirements:
    """Looks through a strategy and the wrappers around it."""

    def __init__(self, strategy: Any) -> None:
        self._layers = [strategy]
        while isinstance(
            inner := getattr(self._layers[-1], "strategy", None), current.Strategy | legacy.Strategy
        ):
            self._layers.append(inner)
        self.core = self._layers[-1]
        self._private = [one for one in self._layers if isinstance(one, _CLIENT_CLIPPING + _SERVER_CLIPPING)]
        self.replies_are_gradients = isinstance(self.core, FedSGD)
        self.examples_key: str = getattr(self.core, "weighted_by_key", "num-examples")

    def why_not_linear(self) -> str | None:
        """The reason that the weighted mean of the updates is not enough for this strategy."""
        for layer in self._layers:
            name = type(layer).__name__
            for reason, kinds in _NEEDS_SINGLE_UPDATES.items():
                if isinstance(layer, kinds):
                    return f"{name} needs single updates: {reason}. Use the digital scheme."
            # A subclass that leaves the aggregation alone is as linear as its parent.
            if _aggregation(type(layer)) not in map(_aggregation, _LINEAR + _CLIENT_CLIPPING):
                return f"{name} is not known to need only their weighted mean. If it does, pass linear=True."
        return None

    def check(self, radio: Radio, declared_linear: bool) -> None:
        """Refuse a strategy that this radio cannot serve."""
        for layer in self._layers:
            name = type(layer).__name__
            if isinstance(layer, _NOT_ARRAYS):
                raise InputError(f"{name} does not exchange NumPy arrays, so the channel cannot act on it.")
            if isinstance(layer, _UNCALIBRATED_PRIVACY):
                raise InputError(
                    f"{name} has clients add noise for the number sampled, so outage would weaken privacy. "
                    "Use one of Flower's DifferentialPrivacy...Clipping wrappers."
                )
        reason = self.why_not_linear() if radio.scheme == "analog" else None
        needs_single = any(
            isinstance(one, kinds) for one in self._layers for kinds in _NEEDS_SINGLE_UPDATES.values()
        )
        if reason and (needs_single or not declared_linear):
            raise InputError(
                f"Under the analog scheme the base station has only the sum of the updates. {reason}"
            )
        if self._private:
            self._check_privacy(radio)

    def check_layout(self, layout: Layout) -> None:
        statistics = [key for key in layout.side.shapes if layout.dtypes[key].kind == "f"]
        if self._private and statistics:
            raise InputError(
                f"The statistic {statistics[0]} would be averaged with no clipping or noise, which breaks "
                "differential privacy. Use a normalisation without running statistics, such as GroupNorm."
            )

    def fewest_replies(self, sampled: int) -> int:
        """Below this the strategy's guarantee is void. It never asks for more than it sampled."""
        malicious = getattr(self.core, "num_malicious_nodes", getattr(self.core, "num_malicious_clients", 0))
        if isinstance(self.core, _both("Bulyan")):
            return int(4 * malicious + 3)
        return min(2 * malicious + 3, sampled) if malicious else 1

    @property
    def clip_norm(self) -> float | None:
        """Rounding can lengthen an update that its client clipped, so the station clips it again."""
        clipping = [one for one in self._private if isinstance(one, _CLIENT_CLIPPING)]
        return float(clipping[0].clipping_norm) if clipping else None

    @contextmanager
    def noise_for(self, examples: list[float], sampled: int) -> Iterator[None]:
        """Calibrate privacy noise to the largest share that one delivered update has of the mean."""
        planned = [layer.num_sampled_clients for layer in self._private]
        if len(examples) < sampled or any(len(examples) < count for count in planned):
            for layer in self._private:
                layer.num_sampled_clients = min(layer.num_sampled_clients, sum(examples) / max(examples))
        try:
            yield
        finally:
            for layer, count in zip(self._private, planned, strict=True):
                layer.num_sampled_clients = count

    def _check_privacy(self, radio: Radio) -> None:
        drops_updates = radio.scheme != "ideal" or radio.scheduler != "hopping"
        if drops_updates and any(getattr(layer, "accountant", None) for layer in self._private):
            raise InputError(
                "Flower's privacy accountant needs every sampled update, and the channel drops some. "
                "Remove the accountant: noise is then calibrated to the number delivered."
            )
        distorts = (
            radio.power_rule != "truncated-inversion" or radio.estimate_error or radio.mask_fraction < 1
        )
        if (radio.scheme == "analog" and distorts) or (radio.scheme == "digital" and radio.error_feedback):
            raise InputError(
                "With error feedback, a mask, imperfect estimates or other power control, an update can "
                "exceed its clipping norm, which weakens differential privacy. Turn that setting off."
            )
