"""The parts of scripts/soak: the site, its faults, and the checks."""
