"""The measured share of cells that miss the spatial criterion, beside its bound."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import betaincinv

from cellfed_server.planning.evidence import first_difference
from cellfed_server.planning.options import Option
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder
from channel_emulator.scenario import Scenario
from channel_emulator.theory.assumptions import Constants, Criterion
from channel_emulator.theory.latency import convergence_of, why_no_bound

_FREE: dict[str, set[str] | bool] = {
    "seed": True,
    "learning": {"record_gradient_norm", "eval_every", "eval_samples", "device", "stop_at_target"},
    "fleet": {"time_scale", "deadline_seconds"},
}


@dataclass(frozen=True)
class Misses:
    cells: int
    missed: int
    share: float
    share_interval: tuple[float, float]
    """Clopper and Pearson's, at 90%."""
    bound: float | None
    """On the share, after the runs' own rounds at their own learning rate."""
    reason: str | None


def count_misses(
    folders: Sequence[RunFolder], option: Option, constants: Constants, criterion: Criterion
) -> Misses:
    """A cell misses if its ḡ is above ε, if it diverged, or if it never delivered."""
    scenario, learning = option.scenario, option.scenario.learning
    by_seed = {folder.scenario().seed: _has_missed(folder, scenario, criterion.epsilon) for folder in folders}
    cells, missed = len(by_seed), sum(by_seed.values())
    low = float(betaincinv(missed, cells - missed + 1, 0.05)) if missed else 0.0
    high = float(betaincinv(missed + 1, cells - missed, 0.95)) if missed < cells else 1.0
    reason, bound = why_no_bound(scenario), None
    if learning.schedule != "constant" or learning.learning_rate > 1 / constants.smoothness:
        reason = reason or "The bound needs a constant learning rate of at most 1/L."
    if reason is None:
        keeps_data = scenario.cell.mobility == "low"
        convergence = convergence_of(scenario, option.delivery, option.coefficients, constants, keeps_data)
        bound = convergence.miss_bound(learning.rounds, criterion.epsilon, learning.learning_rate)
    return Misses(cells, missed, missed / cells, (low, high), bound, reason)


def _has_missed(folder: RunFolder, scenario: Scenario, epsilon: float) -> bool:
    theirs, summary = folder.scenario(), folder.summary()
    if difference := first_difference(theirs.model_dump(exclude=_FREE), scenario.model_dump(exclude=_FREE)):
        raise InputError(f"{folder.path} {difference}. Plan the runs' own scenario.toml.")
    if not theirs.learning.record_gradient_norm:
        raise InputError(
            f"{folder.path} has no gradient norms. Run it with learning.record_gradient_norm=true."
        )
    is_cut_short = summary["status"] == "finished" and summary["rounds"] < scenario.learning.rounds
    if summary["status"] not in FINAL_STATUSES or is_cut_short:
        raise InputError(
            f"{folder.path} ended after {summary['rounds']} of {scenario.learning.rounds} rounds. "
            "Resume it, or run it with learning.stop_at_target=false."
        )
    mean = summary.get("mean_gradient_norm_squared")
    return bool(summary["status"] == "diverged" or mean is None or mean > epsilon)
