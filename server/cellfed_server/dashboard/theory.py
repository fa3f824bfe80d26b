"""The closed forms to draw beside a run, and what to keep in mind about them."""

import math
from typing import Any

import numpy as np

from channel_emulator.scenario import Scenario
from channel_emulator.theory import radio as forms

CURVE_POINTS = 61


def theory_beside(scenario: Scenario) -> dict[str, Any]:
    """`forms` is None where none holds, and `notes` then says why."""
    if reason := forms.why_no_closed_form(scenario):
        return {"forms": None, "notes": [f"Measurement only: {reason}."]}
    cell, radio = scenario.cell, scenario.radio
    distance, mean = np.linspace(0, cell.outer_radius, CURVE_POINTS), forms.mean_delivered(cell, radio)
    notes = []
    if cell.area_side is not None:
        notes.append("The area is bounded, and theory is the unbounded plane's limit.")
    if cell.mobility != "high":
        notes.append(
            f"Theory is the average over all cells. With {cell.mobility} mobility rounds are not "
            "independent, and one run need not come close to it."
        )
    return {
        "forms": {
            "label": "Theory" if cell.area_side is None else "Unbounded limit",
            "mean_delivered": mean,
            "p_empty": forms.empty_probability(cell, radio),
            "p_empty_poisson": math.exp(-mean),
            "distance": distance.tolist(),
            "success": forms.success_at(cell, radio, distance).tolist(),
        },
        "notes": notes,
    }
