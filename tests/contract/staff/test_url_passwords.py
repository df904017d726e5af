"""A URL's password is stored encrypted, sent to the partner, and never read back."""

import json
from base64 import b64decode

import pytest

from hookline.client import ApiError
from hookline.store.table import Update

PASSWORD = "s3cr%40t:word"


def url_with(world, userinfo, path="/hooks"):
    return world.url.replace("//", f"//{userinfo}@") + path


def credentials_sent(world):
    world.publish()
    world.settle()
    return b64decode(world.received[-1].headers["Authorization"].removeprefix("Basic ")).decode()


def store_in_the_clear(world, url):
    """As format 1 first stored it."""
    world.rt.table.write(Update(("INTEGRATION#acme", "SETTINGS"), {"url": url, "password": None}, {"name": "acme"}))


@pytest.mark.parametrize("in_the_clear", [False, True])
def test_it_is_sent_but_not_shown_and_importing_an_export_keeps_it_and_seals_it(world, in_the_clear):
    url = url_with(world, f"user:{PASSWORD}")
    partner = world.partner(world.create(url=url)["api_key"])
    if in_the_clear:
        store_in_the_clear(world, url)
    exported = list(world.admin.export_integrations())
    read_back = [world.admin.show("acme"), list(world.admin.integrations()), partner("/me").json(), exported]
    assert "s3cr" not in json.dumps(read_back)
    assert (exported[0]["url"], credentials_sent(world)) == (url_with(world, "user:***"), "user:s3cr@t:word")

    (imported,) = world.admin.import_integrations(exported)
    assert imported["result"] == ("updated" if in_the_clear else "unchanged")
    assert (credentials_sent(world), "s3cr" in repr(world.items())) == ("user:s3cr@t:word", False)


def test_sealing_an_old_password_is_no_change_of_url(world):
    world.create()
    store_in_the_clear(world, url_with(world, f"user:{PASSWORD}"))
    world.answer = lambda request: 410
    credentials_sent(world)
    assert world.admin.update("acme", name="acme")["status"] == "paused"


def test_it_follows_a_new_path_and_a_new_one_is_tried_at_once(world):
    world.create(url=url_with(world, "user:old"))
    world.admin.update("acme", url=url_with(world, "user:***", "/moved"))
    world.answer = lambda request: 500
    assert (credentials_sent(world), world.received[-1].path) == ("user:old", "/moved")
    world.admin.update("acme", url=url_with(world, "user:new", "/moved"))
    assert credentials_sent(world) == "user:new"


@pytest.mark.parametrize("url", ["http://user:***@127.0.0.2:9/", "http://other:***@127.0.0.1:9/"])
def test_it_follows_no_other_host_or_user(world, url):
    world.create(url=url_with(world, "user:old"))
    with pytest.raises(ApiError, match="give it whole"):
        world.admin.update("acme", url=url)
    with pytest.raises(ApiError, match="give it whole"):
        world.create("elsewhere", url=url)


def test_it_goes_with_the_url(world):
    world.create(url=url_with(world, "user:old"))
    world.admin.update("acme", url=world.url)
    world.publish()
    world.settle()
    assert "Authorization" not in world.received[-1].headers
