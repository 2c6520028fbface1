"""Each suite is a module whose `cases(options)` lists what it measures."""
