"""A result in plain words, for the command line and the app."""

from neurolocus.inference.errors import counted, listing
from neurolocus.inference.joint.result import RHAT_LIMIT, JointResult


def verdict(result: JointResult) -> tuple[str, str]:
    """A word or two on convergence, and the sentence behind them."""
    posterior = result.posterior
    error = f"Probabilities are good to ±{max(2 * posterior.error, 0.001):.3f}."
    agree = posterior.rhat < RHAT_LIMIT
    chains = f"The {len(posterior.gamma)} chains {'agree' if agree else 'disagree'}"
    chains += f" (R-hat {min(posterior.rhat, 99):.3f})."
    if result.converged:
        return "Converged.", f"{chains} {error}"
    heading = "Stopped early." if result.ending == "stopped" else "Not converged."
    return heading, f"{chains} {error if agree else 'Do not rely on these probabilities.'}"


def findings(result: JointResult) -> str:
    names = result.study.features.columns
    regions = [j for j in result.ranked_regions if j in result.selected_regions]
    if not regions:
        return "No region is selected."
    text = f"{counted(len(regions), 'region')} selected: {listing(names[regions])}."
    if len(snps := result.data.snp_names):
        acting = snps[result.acting.any(axis=0)]
        text += f" SNPs, alone or leading a linked block: {listing(acting) or 'none'}."
    return text
