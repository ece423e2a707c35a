"""A study's folder: whose it is, the splits that are finished, and the files to share."""

import hashlib
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bayesel.data.disk import write_atomically, writing
from bayesel.errors import DataError, listed
from bayesel.methods.predictor import Predictor
from bayesel.storage import files, outputs
from bayesel.storage.fingerprint import fingerprint
from bayesel.storage.saved import can_save, packed, unpacked
from bayesel.validation.plan import Plan
from bayesel.validation.records import SplitResult
from bayesel.validation.results import Results

MANIFEST = ".bayesel-study"
LOCK = ".bayesel-lock"
PRIVATE = "private-splits"
PRIVATE_FILES = {
    ".gitignore": "*\n",
    "README.txt": (
        "These files let an interrupted study resume. They hold a prediction for each patient:\n"
        "do not share them. Once the study has finished, this folder can be deleted.\n"
    ),
}
ADVICE = "Choose another folder, or replace with --overwrite (overwrite=True in Python)."


@dataclass(frozen=True)
class Destination:
    """Where a study goes. `extras` are further files to write, and `inputs` are never touched."""

    path: Path
    overwrite: bool = False
    extras: Mapping[str, bytes] = field(default_factory=dict)
    inputs: Collection[Path] = ()

    def manifest(self) -> dict[str, Any] | None:
        """The fingerprint and seed of the study that is there, and its files' digests."""
        if not (self.path / MANIFEST).exists():
            return None
        try:
            return files.read(self.path / MANIFEST)[1]
        except DataError as error:
            if self.overwrite:
                return None
            raise DataError(f"{error} {ADVICE}") from None

    @contextmanager
    def opened(self, plan: Plan) -> Iterator["StudyFolder"]:
        """The folder, for this run alone. The system frees the lock if the process dies."""
        folder, lock = StudyFolder(self, plan), FileLock(self.path / LOCK)
        with writing(self.path):
            if self.path.exists() and not self.path.is_dir():
                raise DataError(f"{self.path} is a file, and a study needs a folder.")
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise DataError(f"Another run is writing to {self.path}.") from None
        try:
            with writing(self.path):
                folder.claim()
            yield folder
        finally:
            lock.release()


class StudyFolder:
    def __init__(self, destination: Destination, plan: Plan) -> None:
        self._destination, self._plan, self._study = destination, plan, fingerprint(plan)
        self._path, self._private = destination.path, destination.path / PRIVATE
        self._patterns = [*outputs.patterns(plan.study.methods), *destination.extras]
        self._places = {split.name: place for place, split in enumerate(plan.splits)}
        self._digests: dict[str, list[str]] = {}

    def claim(self) -> None:
        """Refuse what is not this study's to replace, then mark the folder as this study's."""
        manifest = self._destination.manifest()
        self._digests = manifest["files"] if manifest else {}
        changed = [k for k, v in self._study.items() if manifest and manifest["study"].get(k) != v]
        if changed and not self._destination.overwrite:
            raise DataError(f"{self._path} holds {_other_study(changed)}. {ADVICE}")
        self._refuse_clashes()
        if changed:
            for path in filter(self._is_ours, self._entries()):
                path.unlink()
            for path in self._private.glob("split-*.json"):
                path.unlink()
            self._digests = {}
        self._record()
        self._private.mkdir(mode=0o700, exist_ok=True)
        for name, text in PRIVATE_FILES.items():
            if not (self._private / name).exists():
                write_atomically(self._private / name, text.encode())
        self._install(self._destination.extras)

    def _entries(self) -> list[Path]:
        return sorted(path for path in self._path.iterdir() if not self._is_input(path))

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(path.samefile(one) for one in self._destination.inputs)

    def _is_ours(self, path: Path) -> bool:
        """Whether an earlier run wrote this file, and nobody has edited it since."""
        known = self._digests.get(path.name)
        return bool(known and path.is_file() and _digest(path.read_bytes()) in known)

    def _refuse_clashes(self) -> None:
        clashes = [
            path
            for path in sorted(self._path.iterdir())
            if any(fnmatchcase(path.name.casefold(), one.casefold()) for one in self._patterns)
        ]
        for path in clashes:
            if self._is_input(path) or path.is_dir():
                raise DataError(
                    f"{path} is in the way of the study's files. Choose another folder."
                )
        foreign = [path.name for path in clashes if not self._is_ours(path)]
        if foreign and not self._destination.overwrite:
            raise DataError(
                f"{self._path} holds {listed(foreign)}, which this study did not write, or which "
                f"someone has edited since. {ADVICE}"
            )

    def _record(self) -> None:
        manifest = {"study": self._study, "seed": self._plan.study.seed, "files": self._digests}
        files.write(self._path / MANIFEST, "study", manifest)

    def _install(self, contents: Mapping[str, bytes]) -> None:
        # The digests go first and the old ones stay, so that a kill leaves no file disowned.
        for name, content in contents.items():
            self._digests[name] = sorted({*self._digests.get(name, ()), _digest(content)})
        self._record()
        for name, content in contents.items():
            write_atomically(self._path / name, content)

    def _checkpoint(self, split: str) -> Path:
        return self._private / f"split-{self._places[split]:05}.json"

    def finished(self) -> Iterator[tuple[SplitResult, dict[str, Any]]]:
        """What earlier runs of this study finished. A damaged split is simply run again."""
        for name in self._places:
            try:
                stored = files.read(self._checkpoint(name))[1]
            except DataError:
                continue
            if stored["study"] == self._study and stored["split"] == name:
                yield SplitResult.from_json(stored["result"]), unpacked(stored["models"])

    def keep(self, result: SplitResult, models: Mapping[str, Predictor]) -> None:
        """A final fit with a model that cannot be saved is not kept, and so is done again."""
        if all(map(can_save, models.values())):
            stored = {"study": self._study, "split": result.name, "result": result.to_json()}
            packed_models = {name: packed(model) for name, model in models.items()}
            files.write(self._checkpoint(result.name), "split", stored | {"models": packed_models})

    def publish(self, results: Results) -> None:
        """Write the report, tables and models. Each appears whole or not at all."""
        results.notes.extend(outputs.missing_models(results))
        staging = self._private / "staging"
        with writing(self._path):
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(parents=True)
            outputs.write_outputs(results, staging)
            self._refuse_clashes()  # a long run gives time for a file to appear
            self._install({path.name: path.read_bytes() for path in sorted(staging.iterdir())})
            shutil.rmtree(staging)


def _other_study(changed: Collection[str]) -> str:
    if "format" in changed:  # its other digests were made in another way, and say nothing
        return (
            "a study from an earlier release of bayesel, whose defaults differ, so it cannot be "
            "resumed. Any models and results there still open with bayesel.load"
        )
    # Other data or settings make other splits, which needs no mention of its own.
    causes = " and ".join(cause for cause in changed if cause != "splits") or "splits"
    return f"an earlier study, with other {causes}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
