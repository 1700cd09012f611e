"""Figures and reports: how a model's answers compare with labels."""
