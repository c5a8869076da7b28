"""Readers of the sensor ring:r,count=N, for tests of what reaches which ring."""

from lab import Counter, frames


class Rings:
    def __init__(self, primary, count):
        self.counters = [Counter(primary, f"r{number}", write=True) for number in range(count)]

    def frames(self):
        """Stops the readers, and returns the frames of each."""
        return [counter.frames() for counter in self.counters]


def assert_whole(shares, traffic):
    """Each connection is on one sensor, complete and in order, and every sensor has some."""
    connections = [frames.by_connection(share) for share in shares]
    expected = frames.by_connection(traffic)
    assert all(connections)
    assert sum(map(len, connections)) == len(expected)
    assert {key: value for share in connections for key, value in share.items()} == expected
