"""Drafts fixes and proves them without writing."""
