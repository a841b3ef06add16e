"""From figures to a decision: requirements, policies, tuning, the search, and comparing runs."""
