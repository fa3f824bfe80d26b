"""`ChannelStrategy` for our own ClientApp, whose nodes host devices and know the channel's codec."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid

from cellfed_client.job import Job
from cellfed_client.wire import Order, Request, model_parts
from cellfed_server.training.roster import pinned_devices
from cellfed_server.training.strategies import build_strategy, learning_rate
from cellfed_server.training.workers import Failure, Workers
from channel_emulator.arrays import NamedArrays
from channel_emulator.errors import BadUpdateError
from channel_emulator.flower.compatibility import Requirements
from channel_emulator.flower.fedsgd import FedSGD
from channel_emulator.flower.records import to_record
from channel_emulator.flower.strategy import ChannelStrategy
from channel_emulator.geometry import area_share
from channel_emulator.uplink import RoundOutcome
from channel_emulator.upload import Form, Upload


class _DeviceGrid(Grid):
    """Shows the cell's devices to the inner strategy as nodes. It only samples from them."""

    def __init__(self, devices: list[int]) -> None:
        self._devices = devices

    def get_node_ids(self) -> Iterable[int]:
        return self._devices

    def _unused(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError("Messages to hosted devices go through the workers.")

    set_run = create_message = push_messages = pull_messages = send_and_receive = _unused
    run = property(_unused)


@dataclass(frozen=True)
class TrainedRound:
    model: NamedArrays
    outcome: RoundOutcome
    request: Request
    unanswered: list[Order]
    """Devices that a node played and left out, because their updates were not usable numbers."""


class HostedChannelStrategy(ChannelStrategy):
    def __init__(self, job: Job, statistics: Collection[str], frozen: Collection[str]) -> None:
        self._scenario, self._job_json, self._log = job.scenario, job.model_dump_json(), None
        self.inner = build_strategy(job.scenario.learning)
        is_linear = Requirements(self.inner).why_not_linear() is None
        self._attach(
            self.inner,
            job.scenario,
            False,
            statistics=statistics,
            frozen=frozen,
            summed=is_linear,
            any_order=True,
        )

    def train_round(
        self, round_number: int, model: NamedArrays, workers: Workers, roster: list[str]
    ) -> TrainedRound:
        """Draw the cell, have those who will be heard train, and step the model."""
        uplink = self.uplink
        offline = workers.muster(roster)
        self._open(model)
        named = range(len(roster)) if self._scenario.fleet.population == "nodes" else None
        occupants = uplink.place(round_number, named, pinned_devices(self._scenario, roster)).occupants
        devices = occupants.devices.tolist()

        record, config = to_record(model), ConfigRecord()
        rate = learning_rate(self._scenario.learning, round_number)
        if isinstance(self.inner, FedSGD):
            self.inner.learning_rate = rate
        messages = self.inner.configure_train(
            round_number, self._trainable(record), config, _DeviceGrid(devices)
        )
        sampled = {message.metadata.dst_node_id: message for message in messages}
        self._sampled_count = len(sampled)
        invited = uplink.invite(sampled, offline)

        shares = dict(zip(devices, area_share(self._scenario.cell, occupants.points).tolist(), strict=True))
        orders = [
            Order(
                device=device,
                amplitude=amplitude,
                area_share=shares[device],
                name=roster[device] if roster else None,
            )
            for device, amplitude in invited.items()
        ]
        request = Request(
            job=self._job_json,
            round=round_number,
            form=self._form(workers),
            learning_rate=rate,
            proximal_mu=config.get("proximal-mu", 0.0),
        )
        answered = self._receive(workers.train(request, model_parts(record), orders))
        outcome = uplink.close()
        if isinstance(self.inner, FedSGD) and self._is_enough(outcome):
            # The uplink has the mean already, and Flower's records would copy it five times.
            updated = uplink.merge(self.inner.step(model, uplink.received(outcome.senders[0].device)))
        else:
            updated = (
                self._aggregate(round_number, outcome, lambda: self._replies(outcome, sampled))[0] or model
            )
        unanswered = [order for order in orders if order.device not in answered]
        return TrainedRound(updated, outcome, request, unanswered)

    def _form(self, workers: Workers) -> Form:
        """Nodes add up what the station needs only the sum of. Digital updates cross the wire one by one."""
        radio = self._scenario.radio
        if radio.scheme == "digital":
            return "raw" if radio.error_feedback else "encoded"
        # One device's floats are half the bytes of its sum.
        is_worth_summing = self.uplink.is_summed and not workers.is_node_a_device
        return "sum" if is_worth_summing and not self.uplink.trains_all else "raw"

    def _receive(self, arrivals: Iterable[Upload | Failure]) -> set[int]:
        """Return the devices that are accounted for."""
        answered = set()
        for arrival in arrivals:
            if isinstance(arrival, Failure):
                answered.add(arrival.device)
                self.uplink.fail(arrival.device, arrival.reason)
                continue
            answered |= {sender.device for sender in arrival.senders}
            try:
                self.uplink.accept(arrival)
            except BadUpdateError as error:
                for sender in arrival.senders:
                    self.uplink.fail(sender.device, f"its update is refused: {error}")
        return answered

    def _replies(self, outcome: RoundOutcome, sampled: dict[int, Message]) -> list[Message]:
        """A linear strategy gets the mean as one reply, so that its work does not grow with the devices."""
        replies = []
        for sender in outcome.senders[:1] if self.uplink.is_summed else outcome.senders:
            arrays: ArrayRecord = to_record(self.uplink.received(sender.device))
            metrics = MetricRecord({"num-examples": 1 if self.uplink.is_summed else sender.examples})
            replies.append(
                Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=sampled[sender.device])
            )
        return replies
