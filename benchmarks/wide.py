"""Every command and call of the joint model, on the demo and on ten times its every dimension."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tenfold import write_joint
from timing import measured_command, neurolocus

from neurolocus import inference as api


def command_seconds(study: Path) -> dict[str, float]:
    result, new = study / "result", ("--features", study / "features.csv")
    new += ("--genotypes", study / "genotypes.bed", "--subjects", study / "subjects.csv")
    commands = {
        name: (name, "--config", study, "--out", study / out)
        for name, out in (
            ("joint", "result"), ("validate", "checked"), ("sensitivity", "priors"),
            ("lock", "lock.json"),
        )
    }  # fmt: skip
    commands["predict"] = ("predict", result, *new, "--out", study / "predicted.csv")
    commands["report"] = ("report", result, "--out", study / "report.html")
    return {f"neurolocus {name}": measured_command(*words)[0] for name, words in commands.items()}


def call_seconds(folder: Path) -> dict[str, float]:
    times = {}

    def timed(name: str, call: Callable[..., object], *arguments: object) -> object:
        started = time.perf_counter()
        answer = call(*arguments)
        times[name] = time.perf_counter() - started
        return answer

    study = timed("load_study", api.load_study, folder)
    result = timed("fit_joint", api.fit_joint, study)
    timed("fit_joint, published", api.fit_joint, study, api.JointSettings(model="published"))
    for name in ("regions", "snps", "blocks", "effects", "correlations"):
        timed(f"result.{name}", getattr, result, name)
    timed("result.predict", result.predict, study)
    timed("save_result", api.save_result, result, folder / "saved", True)
    timed("load_result", api.load_result, folder / "saved")
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        demo, large = Path(name) / "demo", Path(name) / "large"
        neurolocus("demo", demo)
        write_joint(large)
        call_seconds(demo)
        print(f"{'Seconds':<30}{'210 x 116 x 81':>16}{'2,100 x 1,000 x 810':>22}")
        for measure in (call_seconds, command_seconds):
            for (job, small), big in zip(
                measure(demo).items(), measure(large).values(), strict=True
            ):
                print(f"{job:<30}{small:16.3f}{big:22.3f}", flush=True)


if __name__ == "__main__":
    main()
