"""The limit: a keep-alive `requests` loop that signs nothing and stores nothing.

Given a table, it makes one write between requests, which is the limit for a sender that records each outcome first.
"""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import boto3
import requests

from hookline.aws.clients import Aws
from hookline.store.dynamo import ClientTransport
from tests.support.payloads import booking_text


def writer(table):
    call, key = ClientTransport(Aws(boto3.Session()).dynamodb), {"pk": {"S": "BARE"}, "sk": {"S": "BARE"}}
    call("PutItem", {"TableName": table, "Item": key | {"payload": {"S": booking_text(0)}}})
    update = {"TableName": table, "Key": key, "UpdateExpression": "ADD sent :one"}
    return lambda: call("UpdateItem", update | {"ExpressionAttributeValues": {":one": {"N": "1"}}})


def post_all(url, bodies, record):
    with requests.Session() as session:
        session.trust_env = False
        for body in bodies:
            session.post(url, body, headers={"Content-Type": "application/json"}).raise_for_status()
            record()


if __name__ == "__main__":
    url, count, parallel = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    bodies = [booking_text(n).encode() for n in range(count)]
    record = writer(sys.argv[4]) if sys.argv[4:] else lambda: None
    with ThreadPoolExecutor(parallel) as lanes:
        list(lanes.map(lambda lane: post_all(url, bodies[lane::parallel], record), range(parallel)))
    signal.pause()  # Stays, so that its CPU time can be read.
