"""The outside systems: warehouses, dbt and git."""
