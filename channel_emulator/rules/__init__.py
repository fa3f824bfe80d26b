"""Scheduling and power-control rules. Built-in and users' rules have the same interface."""

from channel_emulator.rules.view import PowerPlan, RoundView, network_wide, uses_update_norms

__all__ = ["PowerPlan", "RoundView", "network_wide", "uses_update_norms"]
