"""Self-contained HTML reports. They show figures that the studies computed, and compute none."""
