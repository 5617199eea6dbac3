"""Time `neurolocus report` from launch to exit, and weigh what it writes, and try it on noise."""

import os
import tempfile
from pathlib import Path

from timing import neurolocus, report, seconds

from neurolocus.app.publishing import write_report
from neurolocus.inference import fit_joint, load_result
from neurolocus.viewers.report.joint_findings import JointFindings

TARGET = 3.0


def timed(name: str, folder: Path) -> None:
    out = folder.with_suffix(".html")

    def command() -> None:
        neurolocus("report", folder, "--out", out, "--overwrite")

    command()
    report(f"Report, {name}", seconds(command), TARGET)
    write_report(load_result(folder), out, overwrite=True)
    report(
        "  in a running Python",
        seconds(lambda: write_report(load_result(folder), out, overwrite=True)),
    )
    print(f"  {out.stat().st_size / 1e6:.1f} MB of 5")


def on_noise(studies: int = 200) -> None:
    from reports import noise_study

    found = [JointFindings(fit_joint(noise_study(seed))) for seed in range(studies)]
    selected, reliable = (sum(bool(getattr(f, n)) for f in found) for n in ("regions", "reliable"))
    print(f"Of {studies} noise studies, {selected} select a region and {reliable} a reliable one")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        for kind in ("joint", "voxelwise", "multilevel"):
            study, result = Path(home) / f"{kind}-study", Path(home) / kind
            neurolocus("demo", study, "--kind", kind)
            neurolocus(kind, "--config", study, "--out", result)
            timed(f"{kind} demo", result)
        if reference := os.environ.get("NEUROLOCUS_REFERENCE_DATA"):
            from studies import abide_options

            options = f"{abide_options(Path(reference))} --id FILE_ID --case 1"
            result = Path(home) / "abide"
            neurolocus(
                "joint", *options.split(), "--adjust=AGE_AT_SCAN,SEX,SITE_ID", "--out", result
            )
            timed("ABIDE, 1,035 people", result)
    on_noise()


if __name__ == "__main__":
    main()
