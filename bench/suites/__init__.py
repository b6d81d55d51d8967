"""Whole-process benchmarks, which run.py finds by their file names."""
