"""Reads a cell that holds a list. A member that kept another program's brackets or quotes would match no event."""

import re

from hookline.model.errors import Invalid

_BETWEEN_MEMBERS = re.compile(r"[,;\n]")
_OF_ANOTHER_SPELLING = re.compile(r"""^["'\u2018\u201c\[{(]|\|""")
_POSTGRES_MEMBER = re.compile(r'"((?:[^"\\]|\\.)*+)"|([^\s"\\{},][^"\\{},]*+)', re.DOTALL)
_POSTGRES = re.compile(rf"\{{\s*+(?:(?:{_POSTGRES_MEMBER.pattern})\s*+(?:,\s*+(?!\}})|(?=\}})))*+\}}", re.DOTALL)


def split(text: str) -> list[str]:
    return [member for part in _BETWEEN_MEMBERS.split(text) if (member := part.strip())]


def is_plain(member: str) -> bool:
    """Returns False for a member that looks like a piece of a list in another spelling, such as `'a'` or `a|b`."""
    return not _OF_ANOTHER_SPELLING.search(member)


def separated(text: str) -> list[str]:
    """Returns the members of `a, b; c`."""
    members = split(text)
    if not members:
        raise Invalid("the cell has separators but no member; write [] for an empty list")
    if not all(map(is_plain, members)):
        raise Invalid('a member has a quote, a bracket or a "|"; write the list as a, b or as ["a", "b"]')
    return members


def postgres(text: str) -> list[str]:
    """Returns the members of `{a,"b, c"}`, which is how PostgreSQL exports an array."""
    if not _POSTGRES.fullmatch(text):
        raise Invalid('the cell begins with "{", but is not a list such as {a,b}')
    found = _POSTGRES_MEMBER.findall(text)
    if any(bare.strip().upper() == "NULL" for _, bare in found):
        raise Invalid("a member of the list is NULL; remove it")
    return [bare.strip() or re.sub(r"\\(.)", r"\1", quoted) for quoted, bare in found]
