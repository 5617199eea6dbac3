"""Reports and figures from Python. It is here, not in viewers, as a report may cross-validate."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurolocus.app.held_out import cross_validated
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.writing import check_new_file, write_text
from neurolocus.inference.study import Study
from neurolocus.viewers.figures.picture import Picture
from neurolocus.viewers.report.account import Account
from neurolocus.viewers.report.html import file_html
from neurolocus.viewers.report.settings import ReportSettings

if TYPE_CHECKING:
    from neurolocus.inference.joint.result import JointResult
    from neurolocus.inference.validation.accuracy import HeldOut

__all__ = ["figures", "write_report"]


def _joint_account(
    result: "JointResult",
    settings: ReportSettings,
    person: Study | None,
    held_out: "HeldOut | str | None",
) -> Account:
    from neurolocus.inference.joint.person import place_person
    from neurolocus.inference.performance import group_shares
    from neurolocus.inference.validation.accuracy import Accuracy, HeldOut
    from neurolocus.viewers.report.joint import joint_account

    if settings.prevalence and result.study.case is None:
        raise InputError("A prevalence needs to know the patients. Refit with --case.")
    prevalence = settings.prevalence or result.settings.prevalence
    placed = place_person(result, person, prevalence) if person else None
    tested = HeldOut.stored(result) or held_out or cross_validated(result)
    shares = group_shares(result.study.group_sizes, prevalence)
    accuracy = tested if isinstance(tested, str) else Accuracy(tested, shares)
    return joint_account(result, settings, accuracy, placed)


def check_joint(result: Any, wanted: dict[str, object]) -> None:
    if not hasattr(result, "method"):
        raise InputError(f"A report needs a result, not {type(result).__name__}. Try load_result.")
    if result.method != "joint" and (asked := [name for name, value in wanted.items() if value]):
        raise InputError(f"{asked[0]} needs a joint result, and this one is {result.method}.")


def account_of(
    result: Any, settings: ReportSettings, person: Study | None = None,
    held_out: "HeldOut | str | None" = None,
) -> Account:  # fmt: skip
    """A joint result is cross-validated here, unless that was stored or is given."""
    check_joint(result, {"A person": person, "A prevalence": settings.prevalence})
    # Each analysis brings its own code, and some of that is slow to load.
    if result.method == "joint":
        account = _joint_account(result, settings, person, held_out)
    elif result.method == "voxelwise":
        from neurolocus.viewers.report.voxelwise import voxelwise_account

        account = voxelwise_account(result, settings)
    else:
        from neurolocus.viewers.report.multilevel import multilevel_account

        account = multilevel_account(result, settings)
    personal = account.personal or settings.subject_ids or bool(person)
    return replace(account, title=settings.title or "", personal=personal)


def check_report_path(path: Path, overwrite: bool) -> None:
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
    check_report_path(path := Path(path), overwrite)
    write_text(path, file_html(account_of(result, ReportSettings(**options), person)))
    return path


def figures(result: Any, person: Study | None = None, **options: Any) -> dict[str, Picture]:
    """The report's figures by name. Each shows in Jupyter, and has `save(path)` and `figure`."""
    return account_of(result, ReportSettings(**options), person).pictures
