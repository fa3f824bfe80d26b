"""A plan's JSON, for people."""

from collections.abc import Iterator
from typing import Any

from cellfed_server.planning.limits import describe
from channel_emulator.settings import Radio

_BOUNDS = {
    "bound": "BOUND",
    "bound_poisson": "BOUND, with the paper's Poisson law",
    "bound_fixed_data": "BOUND, when devices keep their data",
}


def plan_text(plan: dict[str, Any]) -> str:
    lines = [f"Scenario: {_setting(plan['settings'])}", *_assessment(plan)]
    if best := plan["recommended"]:
        lines += ["", f"Recommended by the {best['basis']}: {_setting(best['settings'])}", *_assessment(best)]
        lines += [f"Next best scheme: {_setting(one)}" for one in list(plan["best_by_scheme"].values())[1:]]
    lines += ["", *_meanings(plan), *plan["notes"]]
    if plan["files"]:
        lines.append(f"Wrote {', '.join(plan['files'])}. Run it with: cellfed run {plan['files'][0]}")
    return "\n".join(lines)


def _setting(settings: dict[str, Any]) -> str:
    return describe(Radio(**{key.removeprefix("radio."): value for key, value in settings.items()}))


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.4g}"


def _row(label: str, text: str) -> str:
    return f"  {label:<37}{text}"


def _assessment(figures: dict[str, Any]) -> Iterator[str]:
    theory, delivery = figures["theory"], figures["delivery"]
    means = delivery if theory["mean_delivered"] is None else theory
    rows = {
        "Devices in the cell": means["mean_in_cell"],
        "Success probability": means["success_probability"],
        "Devices delivered, mean": means["mean_delivered"],
        "Devices delivered, dense limit": delivery["dense_mean_delivered"],
        "Empty rounds": delivery["p_empty"],
        "Empty rounds, if K were Poisson": theory["p_empty_poisson"],
        "Upload slot (s)": theory["upload_seconds"],
        "Air time of a round (s)": delivery["round_seconds"],
    }
    yield _row("Law of K, the number delivered", delivery["law"])
    yield from (_row(label, _number(value)) for label, value in rows.items() if value is not None)
    for key, label in _BOUNDS.items():
        if (bound := figures[key]) and (key == "bound" or bound != figures["bound"]):
            yield _row(label, _latency(bound))
    if figures["prediction"]:
        yield _row("PREDICTION", _latency(figures["prediction"]))
    if measured := figures.get("measured"):
        low, high = measured["share_interval"]
        share = f"{measured['missed']} of {measured['cells']} (90% interval: {low:.2f} to {high:.2f})"
        yield _row("MEASURED cells that miss epsilon", share)
        bound = f"none. {measured['reason']}" if measured["reason"] else f"{measured['bound']:.3g}"
        yield _row("BOUND on that share", bound)


def _latency(figures: dict[str, Any]) -> str:
    def with_interval(key: str, unit: str) -> str:
        interval = figures.get(f"{key}_interval")
        spread = f" ({' to '.join(map(_number, interval))})" if interval else ""
        return f"{_number(figures[key])} {unit}{spread}"

    if figures["reason"]:
        return f"none. {figures['reason']}"
    return f"{with_interval('rounds', 'rounds')}, {with_interval('air_seconds', 's')}"


def _meanings(plan: dict[str, Any]) -> Iterator[str]:
    constants = ", ".join(f"{name.replace('_', '-')} {value:g}" for name, value in plan["constants"].items())
    yield (
        f"A BOUND is enough for all but a share {plan['criterion']['delta']:g} (delta) of cells to bring "
        f"the mean squared gradient norm to {plan['criterion']['epsilon']:g} (epsilon).\n"
        f"It is loose, and assumes {constants}."
    )
    if fitted := plan["calibration"]:
        yield (
            f"A PREDICTION is the mean to the accuracy {fitted['target_accuracy']:g}, with the range of "
            f"{fitted['coverage']:.0%} of runs. It is fitted to {fitted['runs']} runs, "
            f"{fitted['extrapolated_runs']} of them extrapolated."
        )
