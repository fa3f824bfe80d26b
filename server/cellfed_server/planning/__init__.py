"""The planner: bounds, calibrated predictions, and the radio settings that they recommend."""
