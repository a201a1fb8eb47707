"""trueup's own state, on SQLite or PostgreSQL."""
