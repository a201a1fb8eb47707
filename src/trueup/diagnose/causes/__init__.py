"""One module per family of causes. Each gives a Finding for a symptom, or None."""
