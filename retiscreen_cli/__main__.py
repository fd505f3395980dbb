"""Entry point: a job that cannot be done ends with one line and a non-zero status."""

import logging
import sys

from retiscreen.errors import RetiscreenError
from retiscreen_cli.main import app


def main() -> None:
    log = logging.getLogger("retiscreen")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="retiscreen")
    except (RetiscreenError, OSError) as error:
        sys.exit(f"retiscreen: {' '.join(str(error).splitlines())}")


if __name__ == "__main__":
    main()
