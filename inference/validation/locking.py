"""A test set that no fit sees, with a record of each time that it was looked at."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.io.config import FORMAT_VERSION, check_version
from neurolocus.inference.io.tables import read_text
from neurolocus.inference.io.writing import write_text
from neurolocus.inference.study import Study
from neurolocus.inference.validation.folds import stratified, units


@dataclass
class Lock:
    """Which subjects are locked away. With a `path`, openings are written there."""

    ids: list[str]
    openings: list[dict] = field(default_factory=list)
    path: Path | None = None

    @classmethod
    def choose(cls, study: Study, seed: int = 0) -> "Lock":
        """A fifth of each group, with families kept together."""
        if study.lock:
            raise InputError("This study already has a locked test set.")
        if study.group_sizes.min() < 10:
            raise InputError("A locked test set needs at least 10 subjects in each group.")
        # Its own repeat number keeps this from being one of the cross-validation's folds.
        return cls(list(study.ids[stratified(study, 5, seed, repeat=2**20) == 0]))

    @classmethod
    def read(cls, path: Path) -> "Lock":
        try:
            stored = json.loads(read_text(path))
            check_version(stored["format_version"], path)
            return cls(list(stored["subjects"]), list(stored["openings"]), path)
        except (json.JSONDecodeError, KeyError, TypeError):
            raise InputError(f"{path} is not a test set written by `neurolocus lock`.") from None

    def write(self) -> None:
        if self.path:
            stored = {"subjects": self.ids, "openings": self.openings}
            write_text(self.path, json.dumps({"format_version": FORMAT_VERSION} | stored, indent=1))

    def apply(self, study: Study) -> Study:
        """The study without the locked subjects or their relatives."""
        locked = study.ids.isin(self.ids)
        if not locked.any():
            raise InputError(
                f"No subject of the test set ({listing(self.ids, 3)}) is in the study."
            )
        unit_of, rest = units(study)[0], study.with_quality(study.quality)
        rest.leave_out_subjects(np.isin(unit_of, unit_of[locked]), "locked test set")
        rest.lock, rest.locked, rest.test_openings = self, study.subset(locked), len(self.openings)
        return rest
