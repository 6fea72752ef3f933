"""The folder of `--out`: its lock, and the record of which files in it are evalstream's to replace."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from evalstream.errors import EvalError
from evalstream.results import files
from evalstream.results.result import Result
from evalstream.store import container
from evalstream.store.state import FILE_NAME

_OWN = ".evalstream"
_ROWS = "rows"


@dataclass(frozen=True)
class Folder:
    """A run works inside `.evalstream`, and touches nothing beside that until it has its whole result."""

    path: Path
    run: str

    @property
    def state(self) -> Path:
        return self.path / FILE_NAME

    @property
    def checkpoints(self) -> Path:
        return self.path / _OWN / "checkpoints"

    @property
    def new_rows(self) -> Path:
        """Row files wait here until a run that counts them finishes."""
        return self.path / _OWN / _ROWS

    @property
    def drafts(self) -> Path:
        """Named for the run, since a killed run's workers may live on and write."""
        return self.path / _OWN / "drafts" / self.run

    def has_row_files(self, names: Iterable[str]) -> bool:
        return all((self.new_rows / name).exists() or (self.path / _ROWS / name).exists() for name in names)

    def draft(self, result: Result) -> None:
        files.write_files(result, self.drafts)

    def publish(self, row_files: Sequence[str]) -> None:
        """Replace the earlier result with the one in `drafts`, and the state too if there is a new one."""
        drafts = {draft.name: draft for draft in self.drafts.iterdir()}
        self._require_own(drafts)  # again, since the run may have been long
        # results.json goes first and comes back last, so whoever finds it finds the files that belong with it.
        (self.path / "results.json").unlink(missing_ok=True)
        self._publish_rows(row_files)
        for name in sorted(drafts, key=lambda name: name == "results.json"):
            self._move_in(drafts[name], name)

    def _publish_rows(self, names: Sequence[str]) -> None:
        for stale in {record.name for record in (self._records / _ROWS).iterdir()}.difference(names):
            (self.path / _ROWS / stale).unlink(missing_ok=True)
            (self._records / _ROWS / stale).unlink()
            with suppress(OSError):
                (self.path / _ROWS).rmdir()
        for name in names:
            if (self.new_rows / name).exists():
                (self.path / _ROWS).mkdir(exist_ok=True)
                self._move_in(self.new_rows / name, f"{_ROWS}/{name}")
        shutil.rmtree(self.new_rows, ignore_errors=True)

    @property
    def _records(self) -> Path:
        """An empty file for each one that evalstream wrote. There is no list that a crash could leave half written."""
        return self.path / _OWN / "wrote"

    def _record(self, name: str, content: Path) -> Path:
        """People annotate reports, and then they are theirs. So a report's record is named for its content."""
        digest = f".{hashlib.sha256(content.read_bytes()).hexdigest()[:16]}" if name in files.NAMES else ""
        return self._records / (name + digest)

    def _move_in(self, draft: Path, name: str) -> None:
        record = self._record(name, draft)
        record.touch()
        shutil.move(draft, self.path / name)
        for old in self._records.glob(f"{name}.*") if name in files.NAMES else ():
            if old != record:
                old.unlink()

    def _require_own(self, names: Iterable[str]) -> None:
        for name in names:
            path = self.path / name
            if os.path.lexists(path) and not (path.is_file() and self._record(name, path).exists()):
                raise EvalError(
                    f"{path} would be replaced, and no run here wrote it as it is. Move it, or use another `--out`."
                )

    def _prepare(self, rows: bool) -> None:
        (self._records / _ROWS).mkdir(parents=True, exist_ok=True)
        self._require_own((*files.NAMES, FILE_NAME))
        if rows and (self.path / _ROWS).is_file():
            raise EvalError(f"{self.path / _ROWS} is a file, where `--rows` needs a folder. Move it.")
        shutil.rmtree(self.drafts.parent, ignore_errors=True)
        for folder in (self.drafts, self.checkpoints, self.new_rows):
            folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def claimed(path: Path, rows: bool = False) -> Iterator[Folder]:
    """Hold the folder for one run. The system lets go of the lock however the process ends."""
    folder = Folder(path.expanduser().absolute(), uuid4().hex[:12])
    try:
        (folder.path / _OWN).mkdir(parents=True, exist_ok=True)
        lock = (folder.path / _OWN / "lock").open("a")
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise EvalError(f"Cannot use {path} as the output folder: {error.strerror}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EvalError(f"Another run is using {path}. Wait for it, or use another `--out`.") from None
        folder._prepare(rows)
        try:
            yield folder
        finally:
            shutil.rmtree(folder.drafts, ignore_errors=True)


def require_replaceable(path: Path) -> None:
    """Refuse to save a state over anything but another state, or an empty file such as a temporary one."""
    if path.is_dir() or (path.exists() and path.stat().st_size and not container.is_state(path)):
        raise EvalError(f"{path} exists and is not a saved state. Name a file that may be replaced.")
