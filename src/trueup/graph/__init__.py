"""dbt artifacts as a graph: assets, lineage and blast radius."""
