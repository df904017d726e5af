import time


def eventually(probe, seconds=90):
    """Returns what `probe` returns once that is true. The limit is for a test that would otherwise hang."""
    until = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < until, "it never happened"
        time.sleep(0.1)
    return result
