"""Traces symptoms to causes by experiment."""
