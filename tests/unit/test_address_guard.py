"""With a stubbed resolver, and no socket."""

from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network
from threading import Barrier, Event

import pytest

from hookline.egress.guard import Guard
from hookline.model.errors import Invalid
from hookline.model.http.addresses import parse_url

NOT_PUBLIC = [
    *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.0.1", "169.254.169.254", "169.254.100.1"),
    *("100.64.0.1", "224.0.0.1", "255.255.255.255", "198.18.0.1", "::", "::1", "::ffff:127.0.0.1"),
    *("::ffff:100.64.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "::127.0.0.1", "fec0::1", "fe80::1", "fd00:ec2::254"),
    *("ff02::1", "2001::1"),
]


def dialled(url, answers, allowed=()):
    guard = Guard([ip_network(network) for network in allowed], lambda host: answers)
    return [str(address) for address in guard.addresses(parse_url(url), 5)]


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_addresses_that_are_not_public_are_refused_as_answers_and_as_literals(address):
    literal = f"[{address}]" if ":" in address else address
    for url, answers in (("https://partner.test", ["93.184.215.14", address]), (f"https://{literal}", [])):
        with pytest.raises(Invalid, match="not public"):
            dialled(url, answers)


def test_public_addresses_pass_with_ipv4_first():
    assert dialled("https://partner.test", ["2606:4700::1111", "93.184.215.14"]) == ["93.184.215.14", "2606:4700::1111"]


def test_http_is_allowed_only_inside_allow_networks():
    assert dialled("http://partner.test", ["10.20.0.1"], ["10.20.0.0/16"]) == ["10.20.0.1"]
    for address, reason in (("93.184.215.14", "needs https"), ("10.21.0.1", "not public")):
        with pytest.raises(Invalid, match=reason):
            dialled("http://partner.test", [address], ["10.20.0.0/16"])


def test_a_resolver_that_hangs_is_left_behind():
    released = Event()
    with pytest.raises(Invalid, match=r"DNS error: no answer for partner\.test"):
        Guard([], lambda host: released.wait()).addresses(parse_url("https://partner.test"), 0.05)
    released.set()


def test_lanes_share_a_lookup_that_hangs_and_the_next_request_starts_afresh():
    asked, released, together = [], Event(), Barrier(128, timeout=20)

    def resolver(host):
        asked.append(host)
        if len(asked) == 1:
            released.wait()
        return ["93.184.215.14"]

    def lane(_):
        together.wait()
        with pytest.raises(Invalid, match="no answer"):
            guard.addresses(endpoint, 2)

    guard, endpoint = Guard([], resolver), parse_url("https://partner.test")
    with ThreadPoolExecutor(128) as lanes:
        list(lanes.map(lane, range(128)))
    assert [str(address) for address in guard.addresses(endpoint, 5)] == ["93.184.215.14"]
    assert len(asked) == 2
    released.set()


def test_an_answer_is_not_kept_for_the_next_request():
    answers, endpoint = iter([["93.184.215.14"], ["10.1.2.3"]]), parse_url("https://partner.test")
    guard = Guard([], lambda host: next(answers))
    guard.addresses(endpoint, 5)
    with pytest.raises(Invalid, match="not public"):
        guard.addresses(endpoint, 5)


@pytest.mark.parametrize(
    ("url", "host", "target"),
    [
        ("https://faß.example/ü?q=ü#x", "xn--fa-hia.example", "/%C3%BC?q=%C3%BC"),
        ("https://a_b.example", "a_b.example", "/"),
        ("HTTPS://Partner.Example:8443/a%2Fb?x=1&y", "partner.example", "/a%2Fb?x=1&y"),
    ],
)
def test_hosts_and_paths_are_encoded_once(url, host, target):
    assert (parse_url(url).host, parse_url(url).target) == (host, target)


@pytest.mark.parametrize(
    "url", ["ftp://h/TOKEN", "h/TOKEN", "https://h:TOKEN/", "https://h/TOKEN x", "https://a..b/TOKEN"]
)
def test_a_refused_url_is_not_quoted(url):
    with pytest.raises(Invalid) as refusal:
        parse_url(url)
    assert "TOKEN" not in str(refusal.value)
