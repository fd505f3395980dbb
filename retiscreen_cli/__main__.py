"""Entry point: a job that cannot be done ends with one line and a non-zero status."""

import gc
import logging
import sys

from retiscreen.engine.allocator import keep_freed_memory
from retiscreen.errors import RetiscreenError
from retiscreen.progress import logging_to
from retiscreen_cli.main import app


def main() -> None:
    # Importing torch makes many objects that live to the end, and walking them slows the start of every command.
    gc.set_threshold(100_000)
    keep_freed_memory()
    try:
        with logging_to(logging.StreamHandler()):
            app(prog_name="retiscreen")
    except (RetiscreenError, OSError) as error:
        sys.exit(f"retiscreen: {' '.join(str(error).splitlines())}")
    finally:
        # Python would walk them several times more as it ends. Triton reports each object that is left as a leak.
        if "triton" not in sys.modules:
            gc.freeze()


if __name__ == "__main__":
    main()
