"""The limit: a keep-alive `requests` loop that signs nothing and stores nothing."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import requests

from tests.benchmarks.payloads import booking_text


def post_all(url, bodies):
    with requests.Session() as session:
        session.trust_env = False
        for body in bodies:
            session.post(url, body, headers={"Content-Type": "application/json"}).raise_for_status()


if __name__ == "__main__":
    url, count, parallel = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    bodies = [booking_text(n).encode() for n in range(count)]
    with ThreadPoolExecutor(parallel) as lanes:
        list(lanes.map(lambda lane: post_all(url, bodies[lane::parallel]), range(parallel)))
    signal.pause()  # Stays, so that its CPU time can be read.
