"""A study's folder: whose it is, the splits that are finished, and the files to share."""

import hashlib
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from filelock import FileLock, Timeout

from bayesel.data.disk import write_atomically, writing
from bayesel.errors import DataError, Message, listed
from bayesel.methods.predictor import Predictor
from bayesel.storage import files, outputs
from bayesel.storage.fingerprint import fingerprint
from bayesel.storage.saved import can_save, packed, unpacked
from bayesel.validation.compare import Provenance
from bayesel.validation.plan import Plan
from bayesel.validation.records import FitRecord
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
ADVICE = Message("Choose another folder, or replace with overwrite=True.", options=["overwrite"])


def earlier_seed(out: str | Path, overwrite: bool) -> int | None:
    """The seed of the study that is in the folder, if one is."""
    return _manifest(Path(out).expanduser(), overwrite).get("seed")


def _manifest(path: Path, overwrite: bool) -> dict[str, Any]:
    """The fingerprint and seed of the study that is there, and its files' digests."""
    try:
        return files.read(path / MANIFEST)[1] if (path / MANIFEST).exists() else {}
    except DataError as error:
        if overwrite:
            return {}
        raise DataError(f"{error} " + ADVICE) from None


@contextmanager
def study_folder(plan: Plan, given: SimpleNamespace) -> Iterator["StudyFolder"]:
    """The folder `given.out`, for this run alone. The system frees the lock if the process dies."""
    path = Path(given.out).expanduser()
    folder, lock = StudyFolder(path, plan, given.overwrite, given.source), FileLock(path / LOCK)
    with writing(path):
        if path.exists() and not path.is_dir():
            raise DataError(f"{path} is a file, and a study needs a folder.")
        path.mkdir(parents=True, exist_ok=True)
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            raise DataError(f"Another run is writing to {path}.") from None
    with held:
        with writing(path):
            folder.claim()
        yield folder


class StudyFolder:
    def __init__(self, path: Path, plan: Plan, overwrite: bool, source: Provenance) -> None:
        self._path, self._private, self._overwrite = path, path / PRIVATE, overwrite
        self._source, self._seed, self._study = source, plan.study.seed, fingerprint(plan)
        self._patterns = [*outputs.patterns(plan.study.methods), *source.extras]
        self._places = {split.name: place for place, split in enumerate(plan.splits)}
        self._digests: dict[str, list[str]] = {}

    def claim(self) -> None:
        """Refuse what is not this study's to replace, then mark the folder as this study's."""
        manifest = _manifest(self._path, self._overwrite)
        self._digests = manifest.get("files", {})
        changed = [k for k, v in self._study.items() if manifest and manifest["study"].get(k) != v]
        if changed and not self._overwrite:
            raise DataError(f"{self._path} holds {_other_study(changed)}. " + ADVICE)
        self._refuse_clashes()
        if changed:
            ours = [p for p in self._path.iterdir() if self._is_ours(p) and not self._is_input(p)]
            for path in [*ours, *self._private.glob("split-*.json")]:
                path.unlink()
            self._digests = {}
        self._record()
        self._private.mkdir(mode=0o700, exist_ok=True)
        for name, text in PRIVATE_FILES.items():
            if not (self._private / name).exists():
                write_atomically(self._private / name, text.encode())
        self._install(self._source.extras)

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(path.samefile(one) for one in self._source.inputs)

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
        if foreign and not self._overwrite:
            raise DataError(
                f"{self._path} holds {listed(foreign)}, which this study did not write, or which "
                "someone has edited since. " + ADVICE
            )

    def _record(self) -> None:
        manifest = {"study": self._study, "seed": self._seed, "files": self._digests}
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

    def finished(self) -> Iterator[tuple[str, dict[str, FitRecord], dict[str, Predictor]]]:
        """Each split that earlier runs finished, as it was kept. A damaged one is run again."""
        for split in self._places:
            try:
                stored = files.read(self._checkpoint(split))[1]
            except DataError:
                continue
            if stored["study"] == self._study and stored["split"] == split:
                fits = {name: FitRecord.from_json(text) for name, text in stored["fits"].items()}
                yield split, fits, unpacked(stored["models"])

    def keep(self, split: str, fits: Mapping[str, FitRecord], models: Mapping[str, Any]) -> None:
        """A final fit with a model that cannot be saved is not kept, and so is done again."""
        if all(map(can_save, models.values())):
            stored: dict[str, Any] = {"study": self._study, "split": split}
            stored["fits"] = {name: record.to_json() for name, record in fits.items()}
            stored["models"] = {name: packed(model) for name, model in models.items()}
            files.write(self._checkpoint(split), "split", stored)

    def publish(self, results: Results) -> list[str]:
        """Write the report, tables and models, each whole or not at all. Returns new notes."""
        notes = outputs.missing_models(results)
        results.notes.extend(notes)
        staging = self._private / "staging"
        with writing(self._path):
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(parents=True)
            outputs.write_outputs(results, staging)
            self._refuse_clashes()  # a long run gives time for a file to appear
            self._install({path.name: path.read_bytes() for path in sorted(staging.iterdir())})
            shutil.rmtree(staging)
        return notes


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
