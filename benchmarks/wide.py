"""Every command and call, on the demos and on studies ten times their size or more."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tenfold import MAPS, write_joint, write_maps
from timing import measured_command, neurolocus

from neurolocus import inference as api
from neurolocus.inference.io.config import read_config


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


def map_seconds(method: str, config: Path) -> dict[str, float]:
    result = config.with_name(f"{method}-result")
    started = time.perf_counter()
    settings = getattr(read_config(config), method)
    getattr(api, f"fit_{method}")(api.load_study(config), settings)
    return {
        f"load_study, fit_{method}": time.perf_counter() - started,
        f"neurolocus {method}": measured_command(method, "--config", config, "--out", result)[0],
        "  and its report": measured_command("report", result, "--out", f"{result}.html")[0],
    }


def show(small: dict[str, float], large: dict[str, float]) -> None:
    for job, took in small.items():
        print(f"{job:<30}{took:16.3f}{large[job]:22.3f}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        demo, large = Path(name) / "demo", Path(name) / "large"
        neurolocus("demo", demo)
        write_joint(large)
        call_seconds(demo)
        print(f"{'Seconds':<30}{'210 x 116 x 81':>16}{'2,100 x 1,000 x 810':>22}")
        for measure in (call_seconds, command_seconds):
            show(measure(demo), measure(large))
        write_maps(maps := Path(name) / "maps")
        print(f"{'':<30}{'the demo':>16}{'100 maps at 2 mm':>22}")
        for method in MAPS:
            neurolocus("demo", demo := Path(name) / method, "--kind", method)
            large_times = map_seconds(method, maps / f"{method}.toml")
            show(map_seconds(method, demo / "study.toml"), large_times)


if __name__ == "__main__":
    main()
