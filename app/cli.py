"""The `neurolocus` command. It imports nothing slow until a command needs it."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from neurolocus.app.options import add_options
from neurolocus.inference.errors import InputError, describe
from neurolocus.inference.joint.settings import PRESETS, JointSettings
from neurolocus.inference.multilevel.settings import MultilevelSettings
from neurolocus.inference.settings import QualitySettings, StudyFiles
from neurolocus.inference.validation.settings import ValidationSettings
from neurolocus.inference.voxelwise.settings import VoxelwiseSettings
from neurolocus.viewers.report.settings import ReportSettings

NEW_SUBJECT_OPTIONS = ("features", "genotypes", "subjects", "id", "images")
IMAGE_OPTIONS = ("subjects", "id", "images", "atlas", "labels", "summary", "zero_is_missing")
SCAN_OPTIONS = (
    "effects", "variances", "bold", "events", "confounds", "bids", "derivatives", "task", "space",
    "mask", "covariates",
)  # fmt: skip
JOINT_OPTIONS = tuple(name for name in StudyFiles.declared() if name not in SCAN_OPTIONS)
MULTILEVEL_OPTIONS = (
    *SCAN_OPTIONS, "subjects", "id", "group", "case", "categorical", "genotypes", "snps", "atlas",
    "labels", "simulated",
)  # fmt: skip
VOXEL_OPTIONS = (
    "subjects", "id", "images", "atlas", "labels", "features", "covariates", "genotypes", "snps",
    "genes", "adjust", "categorical", "simulated",
)  # fmt: skip


def _at_least_one(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1, not '{text}'")
    return int(text)


def _add_executor_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", type=_at_least_one, metavar="N", help="Default: one per core.")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="Send the data to a Dask cluster.")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="neurolocus",
        description="Bayesian imaging genetics. With no command, opens the app on a demo study.",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, text: str, out: str | None = None) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        if out:
            sub.add_argument("--out", type=Path, required=True, metavar=out, help="Where to write.")
        if name != "app":
            sub.add_argument("--overwrite", action="store_true", help="Replace what is there.")
        return sub

    app = command("app", "Open the app on a study folder, a result folder or the demo.")
    app.add_argument("path", nargs="?", type=Path, metavar="PATH")
    app.add_argument("--port", type=int, default=0, metavar="N", help="Default: any free port.")
    app.add_argument("--no-browser", action="store_true", help="Only print the address.")
    app.add_argument(
        "--data", type=Path, action="append", metavar="DIR",
        help="A folder that the pages may open, besides PATH; repeatable. Default: here and home.",
    )  # fmt: skip
    _add_executor_options(app)

    demo = command("demo", "Write a simulated study, its truth and a study.toml.")
    demo.add_argument("folder", type=Path, metavar="DIR")
    demo.add_argument("--kind", choices=["joint", "voxelwise", "multilevel"], default="joint")

    def on_a_study(
        name: str, text: str, out: str, options: Sequence[str] = JOINT_OPTIONS
    ) -> argparse.ArgumentParser:
        sub = command(name, text, out)
        sub.add_argument("--config", type=Path, metavar="FILE", help="A study.toml; options win.")
        add_options(sub, "study", StudyFiles, options)
        return sub

    def analysis(name: str, text: str) -> argparse.ArgumentParser:
        sub = on_a_study(name, text, "DIR")
        sub.add_argument("--preset", choices=PRESETS, help="Start from the paper's settings.")
        _add_executor_options(sub)
        add_options(sub, "quality control", QualitySettings)
        add_options(sub, "model", JointSettings)
        return sub

    analysis("joint", "Select the regions that differ and the SNPs that act on them.")
    validate = analysis("validate", "Cross-validate beside baselines, and test against chance.")
    validate.add_argument("--open-test-set", action="store_true", help="Score the locked subjects.")
    add_options(validate, "validation", ValidationSettings)
    analysis("sensitivity", "Follow each probability along e, f, h and w.")
    on_a_study("lock", "Set a fifth of the subjects aside as a test set.", "FILE.json")

    voxelwise = on_a_study(
        "voxelwise", "Map covariates' effects, voxel by voxel.", "DIR", VOXEL_OPTIONS
    )
    _add_executor_options(voxelwise)
    add_options(voxelwise, "quality control", QualitySettings)
    add_options(voxelwise, "model", VoxelwiseSettings)

    multilevel = on_a_study(
        "multilevel", "Map a group's fMRI effect, from runs or maps.", "DIR", MULTILEVEL_OPTIONS
    )
    multilevel.add_argument(
        "--joint", action="store_true", help="Go on to the joint model, saved in DIR/joint."
    )
    _add_executor_options(multilevel)
    add_options(multilevel, "model", MultilevelSettings)

    predict = command("predict", "Give new subjects a probability for each group.", "FILE.csv")
    predict.add_argument("result", type=Path, metavar="RESULT")
    add_options(predict, "new subjects", StudyFiles, NEW_SUBJECT_OPTIONS)
    add_options(predict, "model", JointSettings, ["prevalence"])

    report = command("report", "Write a result as one page for clinicians.", "FILE.html")
    report.add_argument("result", type=Path, metavar="RESULT")
    report.add_argument(
        "--export", type=Path, metavar="DIR", help="Also write the figures, tables and maps."
    )
    report.add_argument(
        "--sensitivity", action="store_true", help="Vary the priors first, if that was not done."
    )
    report.add_argument("--person", metavar="ID", help="Which new subject, if there are several.")
    add_options(report, "report", ReportSettings)
    add_options(report, "one person against the cohort", StudyFiles, NEW_SUBJECT_OPTIONS)

    extract = command("extract", "Summarise subjects' maps by atlas region.", "FILE.csv")
    add_options(extract, "images", StudyFiles, IMAGE_OPTIONS)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0].partition("=")[0] in ("--port", "--no-browser", "--data"):
        words.insert(0, "app")
    arguments = build_parser().parse_args(words)
    # OpenBLAS's idle threads would otherwise spin, and take a core from the chains.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    try:
        from neurolocus.app import commands

        return getattr(commands, arguments.command)(arguments) or 0
    except (InputError, OSError, MemoryError) as error:
        print(f"neurolocus: {describe(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
