"""Runs ministack, and ends it and its Lambda processes when standard input closes, as it does if the parent dies."""

import os
import shutil
import signal
import sys
from threading import Thread


def _end_with_parent() -> None:
    sys.stdin.read()
    shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    from ministack.app import main  # type: ignore[import-untyped]

    Thread(target=_end_with_parent, daemon=True).start()
    main()
