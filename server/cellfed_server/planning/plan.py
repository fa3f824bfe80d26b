"""Assess a scenario, and find the setting within the limits that has the least air time."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from cellfed_server.planning.calibration import COVERAGE, Calibration, Prediction, why_no_prediction
from cellfed_server.planning.limits import OWN_KEY, tuned_settings
from cellfed_server.planning.options import Option, Options
from channel_emulator.settings import Radio
from channel_emulator.theory.assumptions import Constants, Criterion
from channel_emulator.theory.delivery import Delivery, paper_delivery
from channel_emulator.theory.dense import dense_mean_delivered
from channel_emulator.theory.latency import Bound, latency_bound, why_no_bound
from channel_emulator.theory.radio import closed_forms, why_no_closed_form


@dataclass(frozen=True)
class Ranked:
    radio: Radio
    figures: Bound | Prediction


@dataclass(frozen=True)
class Plan:
    options: Options
    constants: Constants
    criterion: Criterion
    calibration: Calibration | None = None

    @property
    def basis(self) -> str:
        return "prediction" if self.calibration else "bound"

    @cached_property
    def ranked(self) -> list[Ranked]:
        """Every setting within the limits. None if the scenario's own could not be set against them."""
        if self.calibration is None and why_no_bound(self.options.own.scenario):
            return []
        judge = self.calibration.predict if self.calibration else self._bound
        return [Ranked(option.scenario.radio, judge(option)) for option in self.options.within_limits]

    @cached_property
    def best_by_scheme(self) -> dict[str, Radio]:
        """The scheme with the least air time comes first."""
        feasible = [one for one in self.ranked if one.figures.air_seconds is not None]
        best: dict[str, Radio] = {}
        for one in sorted(feasible, key=lambda one: one.figures.air_seconds or 0):
            best.setdefault(one.radio.scheme, one.radio)
        return best

    @cached_property
    def recommended(self) -> Option | None:
        return next(map(self.options.exact, self.best_by_scheme.values()), None)

    def curve(self, scheme: str, key: str) -> list[Ranked]:
        """Latency against one setting, with the other at the scheme's best."""
        best = self.best_by_scheme[scheme]
        return [one for one in self.ranked if one.radio.model_copy(update={key: getattr(best, key)}) == best]

    def to_json(self) -> dict[str, Any]:
        chosen = self.recommended
        return self.assess(self.options.own) | {
            "constants": asdict(self.constants),
            "criterion": asdict(self.criterion),
            "calibration": self._calibration_json(),
            "recommended": chosen and {"basis": self.basis} | self.assess(chosen),
            "best_by_scheme": {name: tuned_settings(radio) for name, radio in self.best_by_scheme.items()},
            "notes": self._notes(),
        }

    def assess(self, option: Option) -> dict[str, Any]:
        scenario, delivery, law = option.scenario, option.delivery, option.delivery.law
        is_paper, is_low = why_no_closed_form(scenario) is None, scenario.cell.mobility == "low"
        paper = paper_delivery(scenario, option.upload_size) if is_paper else None
        in_cell = self.options.mean_in_cell
        has_dense_limit = is_paper and scenario.radio.scheme == "digital"
        return {
            "settings": tuned_settings(scenario.radio),
            "theory": closed_forms(scenario, option.upload_size),
            "delivery": {
                "law": law.label,
                "mean_in_cell": in_cell,
                "success_probability": law.mean / in_cell if in_cell else None,
                "mean_delivered": law.mean,
                "var_delivered": law.variance,
                "p_empty": law.p_empty,
                "mean_inverse": law.mean_inverse(),
                "dense_mean_delivered": dense_mean_delivered(scenario.radio) if has_dense_limit else None,
                "round_seconds": delivery.round_seconds,
            },
            "bound": asdict(self._bound(option)),
            "bound_poisson": paper and asdict(self._bound(option, paper)),
            "bound_fixed_data": asdict(self._bound(option, fixed_data=True)) if is_low else None,
            "prediction": self.calibration and asdict(self.calibration.predict(option)),
        }

    def _bound(self, option: Option, delivery: Delivery | None = None, fixed_data: bool = False) -> Bound:
        arguments = option.coefficients, self.constants, self.criterion, fixed_data
        return latency_bound(option.scenario, delivery or option.delivery, *arguments)

    def _calibration_json(self) -> dict[str, Any] | None:
        if (fitted := self.calibration) is None:
            return None
        return {
            "target_accuracy": fitted.target,
            "coverage": COVERAGE,
            "runs": len(fitted.runs),
            "extrapolated_runs": sum(one.extrapolation > 1 for one in fitted.crossings),
            "rounds": sum(run.delivered.size for run in fitted.runs),
            "updates": sum(int(run.delivered.sum()) for run in fitted.runs),
            "constants": fitted.constants(),
        }

    def _notes(self) -> list[str]:
        scenario, notes = self.options.own.scenario, []
        if reason := why_no_closed_form(scenario):
            notes.append(f"The radio's figures are sampled, since {reason}.")
            notes.append("Settings are ranked on small samples. For surer figures, add --effort 20.")
        elif scenario.cell.area_side is not None:
            notes.append("The figures are the unbounded plane's limit.")
        if self.calibration is None and not why_no_prediction(scenario):
            notes.append(
                "For a PREDICTION of the time to a target accuracy, add --pilot DIR or --calibrate DIR."
            )
        if not self.ranked:
            remedy = "Measure" if why_no_prediction(scenario) else "Use --pilot, or measure"
            notes.append(f"Nothing is recommended without a bound. {remedy} with `cellfed sweep`.")
        for scheme in OWN_KEY:
            tried = [one for one in self.ranked if one.radio.scheme == scheme]
            if tried and scheme not in self.best_by_scheme:
                # The most sub-carriers and the lowest threshold or cutoff deliver most.
                kindest = max(tried, key=lambda one: one.radio.subcarriers)
                notes.append(
                    f"No {scheme} setting within the limits has a {self.basis}. {kindest.figures.reason}"
                )
        if self.recommended and scenario.cell.mobility == "low":
            notes.append("The recommendation takes errors to be fresh. In a run, devices keep their data.")
        return notes
