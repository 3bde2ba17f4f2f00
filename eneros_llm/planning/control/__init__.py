"""Planners that move setpoints: optimal flow, corrective control and load shedding."""
