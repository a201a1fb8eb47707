"""Measures the warehouse and reports symptoms."""
