"""The dbt platform (dbt Cloud), through version 2 of its Administrative API."""
