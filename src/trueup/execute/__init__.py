"""Runs a granted plan and checks the data."""
