"""A sensor over time: clocks, statuses, lag, saved state and many streams by key."""
