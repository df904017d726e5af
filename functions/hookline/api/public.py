"""The routes that need no key: the portal, the partner's guide, and the description of the API."""

import json
from functools import cache
from html import escape
from itertools import pairwise
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from aws_lambda_powertools.event_handler import Response

from hookline.api.resolver import Routes, raw_json

router = Routes()

_PORTAL = Path(__file__).with_name("portal")
_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors {origins}; require-trusted-types-for 'script'"
)
_PLAIN_IN_A_URL = " !$&'()*+,/:;=>@[]`{|}"
"""The characters left unescaped to keep the page small. `<` is escaped, so no module can end its script element."""


@router.get("/portal", include_in_schema=False)
@router.get("/portal/", include_in_schema=False)
def portal() -> Response[Any]:
    """Serves the whole portal in one response, since a request for each module would invoke a function for each."""
    return _page("index.html", import_map=_import_map())


@router.get("/guide", include_in_schema=False)
def guide() -> Response[Any]:
    return _page("guide.html", guide=_guide())


@router.get("/openapi.json", include_in_schema=False)
def openapi() -> Response[Any]:
    from hookline.api.openapi import describe  # This loads the staff routes, so it waits until it is needed.

    settings = router.rt.settings
    return raw_json(json.dumps(describe(settings.brand, settings.api_version)))


def _page(template: str, **parts: str) -> Response[Any]:
    nonce, settings = router.rt.clock.token(), router.rt.settings
    page = Template(_read(template)).substitute(parts, brand=escape(settings.company), nonce=nonce, styles=_styles())
    policy = _POLICY.format(nonce=nonce, origins=" ".join(settings.portal_origins) or "'none'")
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
    return Response(200, "text/html; charset=utf-8", page, headers)


@cache
def _guide() -> str:
    """Returns the manual's page for partners as HTML. `guide.md` is a link to it, so there is only one text."""
    from markdown_it import MarkdownIt  # Only this route needs it.

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse(_read("guide.md"))
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            token.attrSet("id", following.content.lower().replace(" ", "-"))
    return str(markdown.renderer.render(tokens, markdown.options, {}))


@cache
def _styles() -> str:
    return "".join(map(_read, _paths("*.css")))


@cache
def _import_map() -> str:
    """Returns the import map, with each module as a `data:` URL. A script's nonce covers what it imports."""
    names = {path.removeprefix("vendor/").removesuffix(".js"): path for path in _paths("*.js")}
    urls = {name: f"data:text/javascript,{quote(_read(path), _PLAIN_IN_A_URL)}" for name, path in names.items()}
    return json.dumps({"imports": urls})


def _paths(pattern: str) -> list[str]:
    return sorted(path.relative_to(_PORTAL).as_posix() for path in _PORTAL.rglob(pattern))


def _read(path: str) -> str:
    return (_PORTAL / path).read_text(encoding="utf-8")
