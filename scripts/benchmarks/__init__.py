"""What scripts/bench runs.

A runner launches one program on one load, and returns figures. A row sets a figure against a peer's.
Equal runners are one launch a round, however many rows read them.
"""
