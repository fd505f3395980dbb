"""What a job has finished, kept in its output folder so that an interrupted job goes on where it stopped."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from retiscreen.errors import RetiscreenError

Row = dict[str, Any]


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @classmethod
    @contextmanager
    def open(cls, folder: Path) -> Iterator[Self]:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise RetiscreenError(f"another job is writing to {folder}") from None
        with held, closing(sqlite3.connect(folder / ".journal", isolation_level=None)) as database:
            database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = TRUNCATE")
            database.execute("CREATE TABLE IF NOT EXISTS done (key TEXT PRIMARY KEY, stamp TEXT, row TEXT)")
            yield cls(database)

    def get(self, key: str, stamp: str | None = None) -> Row | None:
        """The recorded row, if its stamp is this one."""
        found = self._database.execute("SELECT stamp, row FROM done WHERE key = ?", (key,)).fetchone()
        return json.loads(found[1]) if found and stamp in (None, found[0]) else None

    def put(self, key: str, stamp: str, row: Row) -> None:
        self._database.execute("REPLACE INTO done VALUES (?, ?, ?)", (key, stamp, json.dumps(row)))

    def forget(self, key: str) -> None:
        self._database.execute("DELETE FROM done WHERE key = ?", (key,))
