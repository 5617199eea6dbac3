"""What each command does. Each imports only what it uses, to start quickly."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from neurolocus.app.options import given
from neurolocus.inference.errors import InputError
from neurolocus.inference.joint.settings import PRESETS, JointSettings
from neurolocus.inference.settings import QualitySettings, StudyFiles


def _say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)


@contextmanager
def _progress(label: str) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, once the work has taken a second."""
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    pace = {"delay": 1.0, "miniters": 0, "mininterval": 0.1 if sys.stderr.isatty() else 5.0}
    with tqdm(total=1.0, desc=label, leave=False, bar_format=layout, **pace) as bar:
        yield lambda done: bar.update(done - bar.n)


def app(arguments: Namespace) -> None:
    from neurolocus.app.server import serve

    serve(arguments.path, arguments.port, not arguments.no_browser)


def demo(arguments: Namespace) -> None:
    from neurolocus.inference.io.demo import write_demo

    write_demo(arguments.folder, arguments.overwrite)
    print(f"Wrote a simulated study. Open it with: neurolocus app {arguments.folder}")


def joint(arguments: Namespace) -> int:
    from neurolocus.inference import load_study, save_result, start_joint
    from neurolocus.inference.io.config import Config, read_config
    from neurolocus.inference.io.results import check_result_folder
    from neurolocus.inference.join_report import join_lines
    from neurolocus.inference.joint.wording import findings, verdict
    from neurolocus.inference.quality import screen
    from neurolocus.inference.running import threads

    config = read_config(arguments.config) if arguments.config else Config()
    changes = PRESETS.get(arguments.preset, {}) | given(arguments, JointSettings)
    if "threshold" in changes:
        if "fdr" in changes:
            raise InputError("Give --threshold or --fdr, not both.")
        changes = {"fdr": None, "snp_threshold": None} | changes
    settings = config.joint.replace(**changes)
    files = config.study.replace(**given(arguments, StudyFiles))
    if not files.group:
        raise InputError("Name the column that holds the diagnosis with --group.")
    check_result_folder(arguments.out, arguments.overwrite)
    with _progress("Reading images") as show:
        quality = config.quality.replace(**given(arguments, QualitySettings))
        study = screen(load_study(files, quality, show))
    _say(*join_lines(study))
    run = start_joint(study, settings, threads(arguments.workers))
    with _progress("Sampling (the first run compiles)") as show:
        result = run.wait(lambda progress: show(progress.done))
    save_result(result, arguments.out, arguments.overwrite)
    _say(*result.notes)
    print(" ".join(verdict(result)), findings(result), sep="\n")
    print(f"Saved. See it with: neurolocus app {arguments.out}")
    return 130 if result.ending == "stopped" else 0


def predict(arguments: Namespace) -> None:
    from neurolocus.inference import load_result
    from neurolocus.inference.io.studies import load_new_subjects
    from neurolocus.inference.io.writing import check_new_file, csv_text, write_text

    check_new_file(arguments.out, arguments.overwrite)
    result = load_result(arguments.result)
    with _progress("Reading images") as show:
        new = load_new_subjects(StudyFiles(**given(arguments, StudyFiles)), result.study, show)
    table = result.predict(new, arguments.prevalence)
    _say(*new.notes)
    if not result.converged:
        _say("The model had not converged, so these probabilities are rough.")
    write_text(arguments.out, csv_text(table))
    print(
        f"Wrote {table['predicted'].notna().sum()} of {len(table)} predictions to {arguments.out}"
    )


def extract(arguments: Namespace) -> None:
    from neurolocus.inference.io.studies import extract_files
    from neurolocus.inference.io.writing import check_new_file, csv_text, write_text

    coverage = arguments.out.with_suffix(".coverage.csv")
    for path in (arguments.out, coverage):
        check_new_file(path, arguments.overwrite)
    with _progress("Reading images") as show:
        extraction = extract_files(StudyFiles(**given(arguments, StudyFiles)), watch=show)
    _say(*extraction.notes)
    for path, table in (
        (coverage, extraction.coverage.round(4)),
        (arguments.out, extraction.values),
    ):
        write_text(path, csv_text(table.rename_axis("subject").reset_index()))
    subjects, regions = extraction.values.shape
    print(f"Wrote {subjects} subjects by {regions} regions to {arguments.out}, and {coverage}")
