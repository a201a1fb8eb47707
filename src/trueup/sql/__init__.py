"""Queries built as syntax trees."""
