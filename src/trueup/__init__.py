"""trueup: the on-call engineer for a dbt warehouse."""
