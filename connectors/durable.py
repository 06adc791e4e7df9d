"""File operations that a crash or a power cut leaves either done or undone."""

import os
from pathlib import Path
from uuid import uuid4


def write_file(path: Path, content: bytes, drafts: Path, modified: float | None = None) -> None:
    """`drafts` is a folder on the same disk, where no reader of `path`'s folder will look."""
    drafts.mkdir(parents=True, exist_ok=True)
    draft = drafts / uuid4().hex
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            if modified is not None:
                os.utime(draft, (modified, modified))
            os.fsync(file.fileno())
        move_file(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def move_file(source: Path, target: Path) -> None:
    _make_folder(target.parent)
    source.replace(target)
    _sync_folder(target.parent)


def remove_file(path: Path) -> None:
    if path.exists():
        path.unlink()
        _sync_folder(path.parent)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    if os.name != "posix":  # Windows cannot open a folder.
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
