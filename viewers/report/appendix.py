"""The parts of the technical appendix that every analysis has. None passes on an ID or a path."""

import copy
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from neurolocus.inference.atlas import Atlas
from neurolocus.inference.confounds import is_categorical
from neurolocus.inference.settings import Names, Settings, StudyFiles
from neurolocus.inference.study import Exclusion, Study
from neurolocus.viewers.report.account import Block, Bullets, Command, Section, Table
from neurolocus.viewers.study_tables import cohort_rows

MOST_ROWS, MOST_LEVELS = 40, 6
ATLASES = {
    "aal": ("the AAL atlas", "AAL atlas: Tzourio-Mazoyer et al. (2002), NeuroImage 15, 273–289."),
    "desikan": (
        "the Desikan-Killiany atlas",
        "Desikan-Killiany atlas: Desikan et al. (2006), NeuroImage 31, 968–980.",
    ),
    "jhu": ("the JHU white-matter atlas", ""),
}
TEMPLATE = "MNI template, under the slices: Fonov et al. (2011), NeuroImage 54, 313–327."
DEPARTS = "It departs from the source paper in these ways:"
GRADING_BY_Q = (
    "Evidence is strong at a q of 0.01 and moderate at 0.05; both count as reliable. The first "
    "page calls q the false-alarm rate."
)
SIZES = (
    "An effect is called small under 0.5 SD between subjects, and large from 0.8. That of a "
    "numeric covariate is taken per SD."
)
NO_VALIDATION = (
    "This analysis classifies nobody, so it has no held-out accuracy. No prior sensitivity range "
    "or replication was run."
)
_KINDS = {"subject": "People", "region": "Regions", "snp": "Variants"}
# These reasons name a file, or a value that points to one person.
_GENERAL_REASONS = {
    r"not in .*": "missing from one of the input tables",
    r"the only one with .*": "the only one with their value of a confound",
    r"(the same as|a combination of) '.*": "determined by other variants",
}
# Other notes can quote IDs and files.
_SAFE_NOTE = re.compile(
    r"[\d,]+ missing (brain measure|genotype)s? got the (region's median|SNP's mean)\."
    r"|Left out [\d,]+ voxels? that some images lack\."
    r"|No SNP passed quality control, so regions are analysed alone\."
)


def atlas_name(atlas: Atlas) -> str:
    """The user's own is named after its file."""
    return ATLASES.get(atlas.name, ("the study’s own atlas",))[0]


def both_names(plain: str, own: str) -> str:
    return plain if plain == own else f"{plain}\n{own}"


def first_rows(
    caption: str, columns: Sequence[str], rows: Sequence[Sequence[str]], total: int = 0
) -> Table:
    if (total := total or len(rows)) > MOST_ROWS:
        caption += f" These are the first {MOST_ROWS} of {total:,}; the CSV tables have all."
    return Table(caption, columns, rows[:MOST_ROWS])


def cohort(study: Study) -> Section:
    """A confound with many values, such as a family, could point to single people."""
    confounds = {} if study.confounds is None else study.confounds
    counts = {
        name: column.nunique() for name, column in confounds.items() if is_categorical(column)
    }
    many = {name: count for name, count in counts.items() if count > MOST_LEVELS}
    shown = copy.copy(study)
    if study.confounds is not None:
        shown.confounds = study.confounds.drop(columns=list(many))
    table = cohort_rows(shown)
    caption = "Mean ± SD, or count and share. " * (len(table["rows"]) > 1)
    caption += " ".join(f"{name} takes {count:,} values." for name, count in many.items())
    return Section(
        "Cohort", [Table(caption, table["columns"], [r["cells"] for r in table["rows"]])]
    )


def people_left_out(exclusions: Iterable[Exclusion]) -> int:
    return sum(item.kind == "subject" for item in exclusions)


def _general(reason: str) -> str:
    matches = (text for form, text in _GENERAL_REASONS.items() if re.fullmatch(form, reason, re.S))
    return next(matches, reason)


def exclusions(items: Iterable[Exclusion], notes: Iterable[str], subject_ids: bool) -> Section:
    by_reason: dict[tuple[str, str], list[Exclusion]] = {}
    for item in items:
        by_reason.setdefault((item.kind, _general(item.reason)), []).append(item)
    rows = []
    for (kind, reason), alike in by_reason.items():
        names = list(dict.fromkeys(item.name for item in alike))
        groups = Counter(item.group for item in alike if item.group not in ("", "everyone"))
        which = [f"{count:,} in group “{group}”" for group, count in sorted(groups.items())]
        if kind != "subject":
            which = names[:4] + ["and others"] * (len(names) > 4)
        elif subject_ids:
            which += names
        rows.append([_KINDS.get(kind, kind), reason, f"{len(alike):,}", ", ".join(which)])
    table = Table("", ["Left out", "Why", "Count", "Which"], rows)
    blocks: list[Block] = [table if rows else "Nobody and nothing was left out."]
    return Section("Exclusions", blocks + [note for note in notes if _SAFE_NOTE.fullmatch(note)])


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return f"{len(value):,} values"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}".replace("-", "−") if isinstance(value, float) else str(value)


def settings(parts: Sequence[Settings], used: Mapping[str, Any]) -> Section:
    """`used` has the values that were worked out where a setting was left open."""
    rows = [
        [name, _shown(value), part.param[name].doc]
        for part in parts
        for name, value in (part.values() | {n: used[n] for n in used if n in part.param}).items()
        if value is not None and value != []
    ]
    return Section("Settings", [Table("", ["Setting", "Value", "Meaning"], rows)])


def references(
    paper: str, atlas: Atlas | None, slices: bool, others: Sequence[str] = ()
) -> Section:
    of_atlas = ATLASES.get(atlas.name, ("", ""))[1] if atlas else ""
    lines = [paper, *others, of_atlas, TEMPLATE * slices]
    return Section("References", [Bullets([line for line in lines if line])])


def _options(part: Settings) -> list[str]:
    """Those that differ from the defaults, and the seed."""
    words = []
    for name, value in part.values().items():
        usual = value in (part.param[name].default, [])
        if (usual and name != "seed") or isinstance(value, dict):
            continue
        option = f"--{name.replace('_', '-')}"
        if isinstance(part.param[name], Names):
            words.append(f"{option}={','.join(value)}")
        elif isinstance(value, list):
            words += [option, *map(str, value)]
        else:
            words.append(option if value is True else f"{option}={value}")
    return words


def repeating(
    commands: Mapping[str, Sequence[Settings]], files: StudyFiles | None, hashes: Mapping[str, str]
) -> Section:
    """`commands` maps each command to the settings that it takes."""
    blocks: list[Block] = [
        "Run this in the result folder, whose study.toml names the input files."
        if files and (files.features or files.subjects or files.bids)
        else "This study was not read from files. Name its tables under [study] in the result "
        "folder’s study.toml, then run this in that folder."
    ]
    for command, parts in commands.items():
        options = [word for part in parts for word in _options(part)]
        words = ["neurolocus", command, "--config", "study.toml", *options]
        blocks.append(Command(shlex.join([*words, "--out", f"../repeated-{command}"])))
    if hashes:
        starts = sorted(digest.removeprefix("sha256:")[:12] for digest in hashes.values())
        rest = f" and {len(starts) - 6:,} more in run.json" * (len(starts) > 6)
        blocks.append(f"The input files’ SHA-256 hashes begin {', '.join(starts[:6])}{rest}.")
    return Section("Repeating this run", blocks)
