"""Hands the routes that fuzzing keeps from round to round, and through a folder from run to run."""

import codecs
import errno
import os
import re
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path

import msgspec
from attrs import evolve

from onceward.spec.moves import Route, within_bounds
from onceward.spec.outcomes import Outcome
from onceward.spec.plan import Job, Plan

LONGEST_LAG = 16  # Rounds of one scope that can run at once.
LARGEST_FILE = 2**20  # Bytes. Ours are a tenth of that at most.

Owner = tuple[str, str]  # A spec, and the name of one of its jobs.


class _File(msgspec.Struct, tag="onceward-corpus-1", tag_field="format", forbid_unknown_fields=True):
    spec: str
    job: str
    routes: list[Route]


class Corpus:
    """What a job starts from depends on the seed and on the folder as it was, and never on timing."""

    def __init__(self, plan: Plan, folder: Path | None = None):
        """Raises OSError if the folder cannot be made or written to."""
        self._plan, self.folder = plan, folder
        self._rounds: dict[Owner, dict[int, Sequence[Route]]] = {}
        self.unreadable: list[Path] = []
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK | os.R_OK):
                raise PermissionError(errno.EACCES, "it is read-only", str(folder))
        owners = [(pair.spec.name, name) for pair in plan.pairs for name in plan.to_fuzz(pair)]
        self._found = {it: _merged(map(self._read, self._files_of(it))) for it in owners if folder}

    @property
    def routes_read(self) -> int:
        return sum(map(len, self._found.values()))

    def equip(self, job: Job) -> Job | None:
        """The job with its routes, or None if the rounds that they come from have not yet ended.

        It gets those of rounds some way back, so that the ones between can run beside it.
        """
        if job.stage != "fuzz":
            return job
        owner, turn = (job.spec, job.name), self._plan.turn_of(job)
        if turn == 0:
            return evolve(job, corpus=self._found.get(owner, ()))
        ended, latest = self._rounds.get(owner, {}), max((turn - 1) // 2, turn - LONGEST_LAG)
        for old in [it for it in ended if it < latest - 1]:
            del ended[old]
        sources = [it for it in (latest, latest - 1) if it >= 0]
        if not all(it in ended for it in sources):
            return None
        return evolve(job, corpus=_merged(ended[it] for it in sources))

    def collect(self, job: Job, outcome: Outcome) -> None:
        if job.stage == "fuzz":
            self._rounds.setdefault((job.spec, job.name), {})[self._plan.turn_of(job)] = outcome.corpus
            outcome.corpus = []  # A report keeps every outcome.

    def save(self) -> int:
        """Each shard replaces only files of its own, each in one step. Returns the number of routes."""
        saved = 0
        for owner, ended in self._rounds.items():
            latest = [ended[it] for it in sorted(ended, reverse=True) if ended[it]][:2]
            if self.folder and (routes := _merged(latest)):
                path = self.folder / f"{_stem(owner)}.{self._plan.shard[0]}.json"
                draft = path.with_suffix(f".{os.getpid()}.tmp")
                try:
                    draft.write_bytes(msgspec.json.encode(_File(*owner, routes)))
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
                saved += len(routes)
        return saved

    def _files_of(self, owner: Owner) -> list[Path]:
        return sorted(self.folder.glob(f"{_stem(owner)}.*.json")) if self.folder else []

    def _read(self, path: Path) -> list[Route]:
        try:
            if path.is_file() and path.stat().st_size <= LARGEST_FILE:
                return msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8), type=_File).routes
        except (OSError, ValueError, RecursionError):
            pass
        self.unreadable.append(path)
        return []


def _merged(corpora: Iterable[Sequence[Route]]) -> list[Route]:
    """Each has its best routes first, and each gives the same number."""
    return within_bounds(route for rank in zip_longest(*corpora) for route in rank if route)


def _stem(owner: Owner) -> str:
    words = re.findall(r"[a-z0-9]+", " ".join(owner).lower())
    return f"{'-'.join(words)[:60]}-{sha256(ascii(owner).encode()).hexdigest()[:8]}"
