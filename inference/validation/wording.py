"""A result's checks in plain words."""

from collections.abc import Mapping

import pandas as pd

from neurolocus.inference.errors import counted

MODEL_NAMES = {
    "joint": "Joint model",
    "joint_tuned": "Joint model, tuned",
    "without_genotypes": "Without genotypes",
    "published": "Published model",
    "elastic_net": "Elastic net",
    "svm": "Support vector machine",
    "confounds_only": "Confounds only",
    "majority": "Majority class",
}


def _auc(metrics: pd.DataFrame, model: str = "joint") -> str:
    row = metrics.set_index(["model", "metric"]).loc[(model, "auc")]
    verdict = "better than chance" if row["lower"] > 0.5 else "not clearly above chance"
    return f"AUC {row['value']:.2f} ({row['lower']:.2f} to {row['upper']:.2f}), {verdict}"


def _performance(metrics: pd.DataFrame) -> str:
    brier = metrics.query("metric == 'brier'").set_index("model")["value"]
    rival = brier.filter(regex="^(?!joint)").idxmin()
    return (
        f"Held-out {_auc(metrics)}. Brier score {brier['joint']:.3f}; the best baseline "
        f"({MODEL_NAMES[rival].lower()}) has {brier[rival]:.3f}."
    )


def _permutations(table: pd.DataFrame) -> str:
    nouns = {"labels": "a region", "genotypes": "a SNP"}
    return " ".join(
        f"Shuffled {row.shuffled} gave {nouns[row.shuffled]} as strong in "
        f"{round(row.p * (row.times + 1)) - 1} of {row.times} fits (p = {row.p:.2g})."
        for row in table.itertuples()
    )


def _suggestion(checks: Mapping[str, pd.DataFrame]) -> str:
    row = checks["suggestion"].iloc[0]
    priors = ", ".join(f"{name} = {row[name]:g}" for name in "efhw")
    advice = f"Suggested: {priors}." if row["changed"] else "No other setting did clearly better."
    # The metrics may come from a later cross-validation, made without tuning.
    if "joint_tuned" not in set(checks["metrics"]["model"]):
        return advice
    return f"{advice} On outer folds, tuning gives {_auc(checks['metrics'], 'joint_tuned')}."


def _survivors(found: pd.DataFrame) -> str:
    if found.empty:
        return "There is no finding to follow along the priors."
    return (
        f"Of {counted(len(found), 'finding')}, {found['survives'].sum()} held over the whole range."
    )


def _test_set(metrics: pd.DataFrame, times_opened: int | None) -> str:
    subjects, opening = metrics[["subjects", "opening"]].iloc[0]
    times = counted(times_opened or opening, "time")
    return f"Locked test set of {subjects}: {_auc(metrics)}. Opened {times}."


def check_lines(
    checks: Mapping[str, pd.DataFrame], times_opened: int | None = None
) -> dict[str, str]:
    """A sentence or two for each check. `times_opened` counts later looks at the test set too."""
    sayers = {
        "metrics": _performance,
        "permutations": _permutations,
        "suggestion": lambda _: _suggestion(checks),
        "findings": _survivors,
        "test_set": lambda table: _test_set(table, times_opened),
    }
    return {name: say(checks[name]) for name, say in sayers.items() if name in checks}
