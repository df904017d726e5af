"""The options that staff choose from to fit a partner. Each filter comes with its meaning, for the checker."""

from fnmatch import fnmatchcase

STATE_TYPE, OTHER_TYPES = "room.changed", ("room.cleaned", "bill.paid")
TOKEN_HOST = "login.test"
SUBJECTS = ("a", "guest")
"""One is spelled like a resource, and is none."""
OVERLAPS_SECONDS = (0, 0, 10, 30 * 24 * 3600, 30 * 24 * 3600, 30 * 24 * 3600)
TYPES = (["*"], ["room.*"], ["bill.*", STATE_TYPE])
FILTERS = {
    None: lambda event: True,
    '{"resource":["a",{"exists":false}]}': lambda event: event.resource in ("a", None),
    '{"data":[{"anything-but":[1,4,7,10,15,20,25,30]}]}': lambda event: event.data not in (1, 4, 7, 10, 15, 20, 25, 30),
}
OPTIONS = {
    "id_format": ("ulid", "uuid"),
    "extra": (None, '{"hotel":7}', '{"hotel":8}'),
    "event_types": TYPES,
    "filter": tuple(FILTERS),
}
MAIN_OPTIONS = OPTIONS | {"allowed_types": (None, ["*"], *TYPES)}


def url_for(integration, number):
    return f"https://{integration}.test/{number}"


def oauth_client(number):
    url = f"https://{TOKEN_HOST}/token"
    return {"token_url": url, "client_id": f"client-{number}", "client_secret": "secret", "client_auth": "post"}


def takes(settings, event):
    """By its own types and filter. Its main integration must admit the event too, also if it is that itself."""
    return _covers(settings.event_types, event) and FILTERS[settings.filter](event)


def admits(settings, event):
    return _covers(settings.allowed_types, event) and FILTERS[settings.filter](event)


def _covers(types, event):
    return any(fnmatchcase(event.type, each) for each in types)
