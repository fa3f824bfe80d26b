"""Data sets, and each device's share of one."""
