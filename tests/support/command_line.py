"""Fixtures that run the commands against the virtual-clock world."""

import io
import json
from dataclasses import dataclass

import pytest

from hookline.cli import main


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def hookline(world, monkeypatch, capsys):
    monkeypatch.setattr("hookline.cli.session.Admin", lambda stack: world.admin)

    def run(*arguments, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return Ran(main.run([str(argument) for argument in arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def save(tmp_path):
    def write(text, name="input"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def jsonl(lines):
    return "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
