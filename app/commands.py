"""What each command does. Each imports only what it uses, to start quickly."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurolocus.app.options import given
from neurolocus.inference.errors import InputError
from neurolocus.inference.joint.settings import PRESETS, JointSettings
from neurolocus.inference.settings import QualitySettings, StudyFiles

if TYPE_CHECKING:
    from neurolocus.inference.io.config import Config
    from neurolocus.inference.joint.result import JointResult
    from neurolocus.inference.running import Run
    from neurolocus.inference.study import Study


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
    from neurolocus.inference.tasks import chosen_executor

    with chosen_executor(arguments.workers, arguments.scheduler, "checks") as executor:
        serve(arguments.path, arguments.port, not arguments.no_browser, executor, arguments.data)


def demo(arguments: Namespace) -> None:
    from neurolocus.inference.io.demo import write_demo

    write_demo(arguments.folder, arguments.kind, arguments.overwrite)
    print(f"Wrote a simulated study. Open it with: neurolocus app {arguments.folder}")


def _config(arguments: Namespace) -> "Config":
    from neurolocus.inference.io.config import Config, read_config

    config = read_config(arguments.config) if arguments.config else Config()
    changes = PRESETS.get(getattr(arguments, "preset", ""), {}) | given(arguments, JointSettings)
    if "threshold" in changes:
        if "fdr" in changes:
            raise InputError("Give --threshold or --fdr, not both.")
        changes = {"fdr": None, "snp_threshold": None} | changes
    config.study = config.study.replace(**given(arguments, StudyFiles))
    config.quality = config.quality.replace(**given(arguments, QualitySettings))
    config.validation = config.validation.replace(**given(arguments, type(config.validation)))
    config.joint = config.joint.replace(**changes)
    if config.study.names_scans or (config.method != "joint" and not config.study.group):
        raise InputError(f"{arguments.config} is for `neurolocus {config.method}`.")
    if not config.study.group:
        raise InputError("Name the column that holds the diagnosis with --group.")
    return config


def _study(config: "Config") -> "Study":
    from neurolocus.inference import load_study
    from neurolocus.inference.join_report import join_lines
    from neurolocus.inference.quality import screen

    with _progress("Reading images") as show:
        study = load_study(config.study, config.quality, show)
    _say(*join_lines(screen(study)))
    return study


def _analyse(arguments: Namespace, start: Callable[..., "Run[JointResult]"]) -> int:
    """`start` takes the study, its config, the executor and a folder for finished tasks."""
    from neurolocus.inference.io.folders import check_result_folder
    from neurolocus.inference.tasks import CheckpointFolder, chosen_executor

    config, out = _config(arguments), arguments.out.resolve()
    check_result_folder(arguments.out, arguments.overwrite)
    study, unfinished = _study(config), out.with_name(f"{out.name}.unfinished")
    opening = getattr(arguments, "open_test_set", False)
    if opening and not study.lock:
        raise InputError("--open-test-set needs --test-set, a file from `neurolocus lock`.")
    with chosen_executor(arguments.workers, arguments.scheduler) as executor:
        run = start(study, config, executor, unfinished)
        try:
            with _progress("Working (the first run compiles)") as show:
                result = run.wait(lambda progress: show(progress.done))
        except KeyboardInterrupt:
            if unfinished.exists():
                _say(f"Stopped. The same command goes on from what is kept in {unfinished}.")
            raise
    if opening:
        from neurolocus.inference import open_test_set

        result.checks["test_set"] = open_test_set(result)
    status = _save_joint(result, arguments.out, arguments.overwrite)
    if result.checks:
        CheckpointFolder(unfinished).remove()
    return status


def _save_joint(result: "JointResult", out: Path, overwrite: bool) -> int:
    from neurolocus.inference import save_result
    from neurolocus.inference.joint.wording import findings, verdict
    from neurolocus.inference.validation.wording import check_lines

    save_result(result, out, overwrite)
    _say(*result.notes)
    print(
        " ".join(verdict(result)), findings(result), *check_lines(result.checks).values(), sep="\n"
    )
    print(f"Saved. See it with: neurolocus app {out}")
    return 130 if result.ending == "stopped" else 0


def joint(arguments: Namespace) -> int:
    from neurolocus.inference import start_joint as start

    return _analyse(arguments, lambda study, config, pool, _: start(study, config.joint, pool))


def validate(arguments: Namespace) -> int:
    from neurolocus.inference import start_validation as start

    return _analyse(arguments, lambda study, c, *more: start(study, c.joint, c.validation, *more))


def sensitivity(arguments: Namespace) -> int:
    from neurolocus.inference import start_sensitivity as start

    return _analyse(arguments, lambda study, config, *more: start(study, config.joint, *more))


def _map(arguments: Namespace, method: str, check: Callable[["Study"], None] | None = None) -> Any:
    """Run, save and describe the voxel-wise or the multilevel analysis."""
    from neurolocus import inference
    from neurolocus.inference.io.config import Config, read_config
    from neurolocus.inference.io.folders import check_result_folder
    from neurolocus.inference.tasks import chosen_executor

    config = read_config(arguments.config) if arguments.config else Config()
    settings, files, quality = (
        part.replace(**given(arguments, type(part)))
        for part in (getattr(config, method), config.study, config.quality)
    )
    if method == "multilevel" and not files.names_scans:
        raise InputError("Give --effects, or --bold with --events, or --bids.")
    if method != "multilevel" and files.names_scans:
        raise InputError(f"{arguments.config} is for `neurolocus multilevel`.")
    check_result_folder(arguments.out, arguments.overwrite)
    study = inference.load_study(files, quality, voxels=True)
    if check:
        check(study)
    with (
        chosen_executor(arguments.workers, arguments.scheduler) as executor,
        _progress("Working (the first run compiles)") as show,
    ):
        run = getattr(inference, f"start_{method}")(study, settings, executor)
        result = run.wait(lambda progress: show(progress.done))
    inference.save_result(result, arguments.out, arguments.overwrite)
    _say(*result.about["join_lines"], *result.notes)
    print(result.summary(), f"Saved. See it with: neurolocus app {arguments.out}", sep="\n")
    return result


def voxelwise(arguments: Namespace) -> int:
    return 0 if _map(arguments, "voxelwise").finished.all() else 130


def multilevel(arguments: Namespace) -> int:
    from neurolocus.inference.io.folders import check_result_folder
    from neurolocus.inference.io.multilevel_store import saved_joint_study
    from neurolocus.inference.multilevel.result import NO_JOINT
    from neurolocus.inference.running import threads

    out = arguments.out / "joint"

    def check_joint(study: "Study") -> None:
        if study.groups is None or not study.atlas:
            raise InputError(NO_JOINT)
        check_result_folder(out, arguments.overwrite)

    result = _map(arguments, "multilevel", check_joint if arguments.joint else None)
    if not arguments.joint:
        return 0
    from neurolocus.inference import fit_joint

    study = saved_joint_study(result, arguments.out.resolve())
    return _save_joint(
        fit_joint(study, executor=threads(arguments.workers)), out, arguments.overwrite
    )


def lock(arguments: Namespace) -> None:
    from neurolocus.inference import Lock
    from neurolocus.inference.io.writing import check_new_file

    check_new_file(arguments.out, arguments.overwrite)
    config = _config(arguments)
    chosen = Lock.choose(_study(config), config.joint.seed)
    chosen.path = arguments.out
    chosen.write()
    print(f"Locked {len(chosen.ids)} subjects. Give every analysis: --test-set {arguments.out}")


def predict(arguments: Namespace) -> None:
    from neurolocus.inference import load_result
    from neurolocus.inference.io.studies import load_new_subjects
    from neurolocus.inference.io.writing import check_new_file, csv_text, write_text

    check_new_file(arguments.out, arguments.overwrite)
    result = load_result(arguments.result)
    if result.method != "joint":
        raise InputError(
            f"{arguments.result} is a {result.method} result. Only joint ones predict."
        )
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


def report(arguments: Namespace) -> None:
    from neurolocus.app.held_out import started_early

    held_out = started_early(arguments.result)
    from neurolocus.app.reporting import report_command

    with _progress("Working (the first run compiles)") as show:
        notes, lines = report_command(arguments, show, held_out)
    _say(*notes)
    print(*lines, sep="\n")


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
