"""What scripts/bench runs.

A runner starts one program under one load and measures it; doing that once is a launch. A row of the
printed table shows one of its figures, often as a ratio to a peer's. A round launches each runner once,
however many rows use its figures.

targets.py lists the rows of the main table, and sections.py those of all other sections.
"""
