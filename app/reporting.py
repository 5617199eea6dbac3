"""Reports and figures from Python, and the `report` command."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from neurolocus.app.options import given
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.results import load_result
from neurolocus.inference.io.writing import check_new_file, whole_folder, write_text
from neurolocus.inference.joint.person import one_subject, place_person
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.performance import group_shares
from neurolocus.inference.running import Run, answered, threads
from neurolocus.inference.settings import StudyFiles
from neurolocus.inference.study import Study
from neurolocus.inference.validation.accuracy import Accuracy, HeldOut
from neurolocus.inference.validation.crossvalidation import classify
from neurolocus.inference.validation.folds import splits
from neurolocus.inference.validation.quick import finished
from neurolocus.inference.validation.sensitivity import sensitivity_steps
from neurolocus.inference.validation.settings import ValidationSettings
from neurolocus.viewers.figures.picture import Picture
from neurolocus.viewers.report.account import Account
from neurolocus.viewers.report.exports import export_names, write_export
from neurolocus.viewers.report.html import file_html
from neurolocus.viewers.report.joint import joint_account
from neurolocus.viewers.report.settings import ReportSettings
from neurolocus.viewers.report.voxelwise import voxelwise_account

__all__ = ["figures", "write_report"]

_WITHOUT_CLASSIFIER = {"voxelwise": voxelwise_account}
# The reasons themselves can quote a subject's ID.
UNTESTED = "With some people held out, too few were left to fit the model."
STOPPED = "The fit was stopped before that could be tested."


def _held_out(result: JointResult) -> HeldOut | str:
    """The same folds as the Model page's."""
    if result.ending == "stopped":
        return STOPPED
    settings = result.settings
    try:
        folds = splits(result.study, ValidationSettings(), settings.seed, settings.transform)[0]
        return HeldOut.of(finished(classify(folds, settings)), result.study)
    except InputError:
        return UNTESTED


def _check_joint(result: Any, wanted: dict[str, object]) -> None:
    if result.method != "joint" and (asked := [name for name, value in wanted.items() if value]):
        raise InputError(f"{asked[0]} needs a joint result, and this one is {result.method}.")


def account_of(
    result: Any, settings: ReportSettings, person: Study | None = None,
    held_out: HeldOut | str | None = None,
) -> Account:  # fmt: skip
    """A joint result is cross-validated here, unless that was stored or is given."""
    _check_joint(result, {"Placing a person": person, "A prevalence": settings.prevalence})
    if result.method == "joint":
        if settings.prevalence and result.study.case is None:
            raise InputError("A prevalence needs to know the patients. Refit with --case.")
        prevalence = settings.prevalence or result.settings.prevalence
        placed = place_person(result, person, prevalence) if person else None
        held_out = HeldOut.stored(result) or held_out or _held_out(result)
        shares = group_shares(result.study.group_sizes, prevalence)
        accuracy = held_out if isinstance(held_out, str) else Accuracy(held_out, shares)
        account = joint_account(result, settings, accuracy, placed)
    else:
        account = _WITHOUT_CLASSIFIER[result.method](result, settings)
    return replace(account, title=settings.title or "", names_subjects=settings.subject_ids)


def _check_report_path(path: Path, overwrite: bool) -> None:
    check_new_file(path, overwrite)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html. For a PDF, print that file.")


def write_report(
    result: Any, path: str | Path, person: Study | None = None, overwrite: bool = False,
    **options: Any,
) -> Path:  # fmt: skip
    """One HTML file that works offline. `person` is a study of one new subject.

    `options` are title, measure, prevalence and subject_ids.
    """
    _check_report_path(path := Path(path), overwrite)
    write_text(path, file_html(account_of(result, ReportSettings(**options), person)))
    return path


def figures(result: Any, person: Study | None = None, **options: Any) -> dict[str, Picture]:
    """The report's figures by name. Each shows in Jupyter, and has `save(path)` and `figure`."""
    return account_of(result, ReportSettings(**options), person).pictures


def _new_person(result: Any, arguments: Namespace) -> Study | None:
    if not (files := given(arguments, StudyFiles)):
        if arguments.person:
            raise InputError("--person needs the new subject's measures. Give --features.")
        return None
    from neurolocus.inference.io.studies import load_new_subjects

    _check_joint(result, {"Placing a person": True})
    return one_subject(load_new_subjects(StudyFiles(**files), result.study), arguments.person)


def _export(account: Account, folder: Path, overwrite: bool) -> int:
    names = [name for kind in export_names(account).values() for name in kind]
    for name in names:
        check_new_file(folder / name, overwrite)
    with whole_folder(folder, names) as partial:
        for name in names:
            write_export(account, partial / name)
    return len(names)


def report_command(
    arguments: Namespace, show: Callable[[float], None]
) -> tuple[list[str], list[str]]:
    """Returns notes for standard error, and lines for standard output."""
    from neurolocus.inference.io.folders import is_result

    settings, folder = ReportSettings(**given(arguments, ReportSettings)), arguments.export
    _check_report_path(arguments.out, arguments.overwrite)
    if folder and (folder.is_file() or is_result(folder)):
        raise InputError(f"{folder} is a file or a result. Name another folder for --export.")
    result = load_result(arguments.result)
    _check_joint(result, {"--sensitivity": arguments.sensitivity})
    person = _new_person(result, arguments)
    if arguments.sensitivity and "findings" not in result.checks:
        run = Run(answered(sensitivity_steps(result, threads(), {})))
        result = replace(result, checks=result.checks | run.wait(lambda now: show(now.done)))
    account = account_of(result, settings, person)
    page = file_html(account)
    lines = [account.answer.sentence]
    lines += [f"{check.title} {check.text}" for check in account.checks if check.tone != "good"]
    if folder:
        lines.append(f"Wrote {_export(account, folder, arguments.overwrite)} files to {folder}")
    write_text(arguments.out, page)
    return person.notes if person else [], [*lines, f"Wrote {arguments.out}"]
