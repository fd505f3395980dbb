"""Figures with intervals, charts, pictures and pages, for either pipeline."""
