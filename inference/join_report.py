"""Who and what is in a study, what was left out, and why."""

from collections import Counter
from typing import Any

from neurolocus.inference.errors import counted, listing
from neurolocus.inference.study import Study

MOST_REASONS = 15
_NOUNS = {"subject": "subject", "region": "region", "snp": "SNP"}


def join_report(study: Study) -> dict[str, Any]:
    reasons: dict[tuple[str, str], list] = {}
    for item in study.exclusions:
        reasons.setdefault((item.kind, item.reason), []).append(item)
    sizes = zip(map(str, study.levels), study.group_sizes.tolist(), strict=True)
    return {
        "subjects": len(study.features),
        "by_group": dict(sizes) if len(study.levels) > 1 else {},
        "patient": None if study.case is None else str(study.case),
        "regions": study.features.shape[1],
        "snps": len(study.snp_names),
        "adjusted_for": [] if study.confounds is None else list(study.confounds.columns),
        "left_out": [
            {
                "kind": kind,
                "reason": reason,
                "count": len(items),
                "by_group": dict(Counter(item.group for item in items if item.group)),
                "examples": list(dict.fromkeys(item.name for item in items))[:3],
            }
            for (kind, reason), items in reasons.items()
        ],
    }


def _by_group(counts: dict[str, int]) -> str:
    text = ", ".join(f"{count:,} in '{group}'" for group, count in sorted(counts.items()))
    return f" ({text})" if text else ""


def join_lines(study: Study, **sizes_analysed: int) -> list[str]:
    report: dict[str, Any] = join_report(study) | sizes_analysed
    sizes = counted(report["regions"], "region")
    sizes += f" and {counted(report['snps'], 'SNP')}" if report["snps"] else ""
    lines = [f"{counted(report['subjects'], 'subject')}{_by_group(report['by_group'])}, {sizes}."]
    if report["patient"]:
        lines.append(f"'{report['patient']}' is taken as patient.")
    if report["adjusted_for"]:
        lines.append(f"Adjusted for {', '.join(report['adjusted_for'])}.")
    for part in report["left_out"][:MOST_REASONS]:
        groups = _by_group(part["by_group"])
        more = " and others" if part["count"] > len(part["examples"]) > 2 else ""
        lines.append(
            f"Left out, {part['reason']}: {counted(part['count'], _NOUNS[part['kind']])}{groups}: "
            f"{listing(part['examples'])}{more}."
        )
    if rest := sum(part["count"] for part in report["left_out"][MOST_REASONS:]):
        lines.append(f"Left out for other reasons, which run.json gives: {rest:,} more.")
    return lines + study.notes


def study_facts(study: Study, **sizes_analysed: int) -> dict[str, Any]:
    """Plain data, for a result that does not keep its study."""
    return {
        "simulated": study.simulated,
        "join": join_report(study) | sizes_analysed,
        "join_lines": join_lines(study, **sizes_analysed),
        "exclusions": [item._asdict() for item in study.exclusions],
    }
