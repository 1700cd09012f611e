"""Checkpoints that other libraries wrote: one module for each."""
