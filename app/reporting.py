"""The `report` command."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from neurolocus.app import publishing
from neurolocus.app.options import given
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.results import is_result, load_result
from neurolocus.inference.io.writing import write_text
from neurolocus.inference.settings import StudyFiles
from neurolocus.viewers.report.exports import export_all
from neurolocus.viewers.report.html import file_html
from neurolocus.viewers.report.settings import ReportSettings

if TYPE_CHECKING:
    from neurolocus.inference.study import Study

Show = Callable[[float], None]


def _new_person(result: Any, arguments: Namespace) -> "Study | None":
    if not (files := given(arguments, StudyFiles)):
        if arguments.person:
            raise InputError("--person needs the new subject's measures. Give --features.")
        return None
    from neurolocus.inference.io.studies import load_new_subjects
    from neurolocus.inference.joint.person import one_subject

    return one_subject(load_new_subjects(StudyFiles(**files), result.study), arguments.person)


def _with_sensitivity(result: Any, show: Show) -> Any:
    from neurolocus.inference.running import Run, answered, threads
    from neurolocus.inference.validation.sensitivity import sensitivity_steps

    run = Run(answered(sensitivity_steps(result, threads(), {})))
    return replace(result, checks=result.checks | run.wait(lambda now: show(now.done)))


def report_command(
    arguments: Namespace, show: Show, held_out: Callable[[], Any]
) -> tuple[list[str], list[str]]:
    """Returns notes for standard error, and lines for standard output."""
    settings, folder = ReportSettings(**given(arguments, ReportSettings)), arguments.export
    publishing.check_report_path(arguments.out, arguments.overwrite)
    if folder and (folder.is_file() or is_result(folder)):
        raise InputError(f"{folder} is a file or a result. Name another folder for --export.")
    result = load_result(arguments.result)
    placing = given(arguments, StudyFiles)
    publishing.check_joint(result, {"--sensitivity": arguments.sensitivity, "A person": placing})
    person = _new_person(result, arguments)
    if arguments.sensitivity and "findings" not in result.checks:
        result = _with_sensitivity(result, show)
    tested = held_out() if result.method == "joint" else None
    account = publishing.account_of(result, settings, person, tested)
    page = file_html(account)
    lines = [account.answer.sentence]
    lines += [f"{check.title} {check.text}" for check in account.checks if check.tone != "good"]
    if folder:
        lines.append(f"Wrote {export_all(account, folder, arguments.overwrite)} files to {folder}")
    write_text(arguments.out, page)
    return person.notes if person else [], [*lines, f"Wrote {arguments.out}"]
