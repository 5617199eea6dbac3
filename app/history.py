"""Every setting that was tried on a study."""

from dataclasses import dataclass, replace

from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.performance import Classification

RESULTS_KEPT = 12  # older ones are refitted when restored, which gives the same numbers


@dataclass(eq=False)
class Tried:
    number: int
    settings: JointSettings
    result: JointResult | None = None
    held_out: Classification | None = None
    regions: int = 0
    snps: int = 0
    ending: str = ""


class History:
    def __init__(self, earlier: int = 0) -> None:
        """`earlier` counts the settings tried before this study was saved and opened again."""
        self.earlier = earlier
        self.runs: list[Tried] = []
        self._recent: list[Tried] = []

    @property
    def count(self) -> int:
        return self.earlier + len(self.runs)

    def copy(self) -> "History":
        twin, twins = History(self.earlier), {run: replace(run) for run in self.runs}
        twin.runs, twin._recent = list(twins.values()), [twins[run] for run in self._recent]
        return twin

    def find(self, settings: JointSettings) -> Tried | None:
        wanted = settings.fitting()
        return next((run for run in self.runs if run.settings.fitting() == wanted), None)

    def record(self, result: JointResult) -> Tried:
        """A setting counts as tried once any of its numbers have been shown."""
        if not (run := self.find(result.settings)):
            self.runs.append(run := Tried(self.count + 1, result.settings))
        run.settings, run.result, run.ending = result.settings, result, result.ending
        run.regions, run.snps = len(result.selected_regions), int(result.acting.any(axis=0).sum())
        self._recent = [other for other in self._recent if other is not run] + [run]
        if len(self._recent) > RESULTS_KEPT:
            self._recent.pop(0).result = None
        return run
