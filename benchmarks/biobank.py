"""A biobank from a bed file, as a whole command, beside a tenth of each dimension."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import compare, measured_command, report

from neurolocus.inference.packed import PackedCalls

from studies import equicorrelated, table  # isort: skip

FULL = {"people": 10_000, "regions": 400, "snps": 100_000}
DIFFERING, RUN = 8, 5
EFFECTS = (0.20, 0.15, 0.12, -0.15, 0.10)  # per allele at 10,000 people, in SDs of the noise


def linked_calls(rng: np.random.Generator, people: int, runs: int) -> np.ndarray:
    """SNPs by people. Each haplotype mostly copies its run's allele, and 0.4% of calls fail."""
    frequency = rng.uniform(0.05, 0.5, (runs, 1, 1, 1)) * 256
    shared = rng.integers(256, size=(runs, 1, 2, people), dtype=np.uint8) < frequency
    own, lot = rng.integers(256, size=(2, runs, RUN, 2, people), dtype=np.uint8)
    alleles = ((lot < 13) & (own < frequency.astype(np.uint8))) | ((lot >= 13) & shared)
    counts = (alleles[:, :, 0].view(np.uint8) + alleles[:, :, 1]).astype(np.float32)
    counts[lot[:, :, 0] == 255] = np.nan
    return counts.reshape(-1, people)


def write_study(folder: Path, people: int, regions: int, snps: int) -> set[str]:
    """Returns the planted SNPs. Effects grow as people shrink, so that the evidence stays."""
    rng, scale = np.random.default_rng(0), (FULL["people"] / people) ** 0.5
    ids, patient = [f"s{i}" for i in range(people)], rng.random(people) < 0.4
    planted = dict(zip(np.linspace(7, snps - 9, len(EFFECTS), dtype=int), EFFECTS, strict=True))
    age = rng.normal(60, 8, people)
    x = equicorrelated(rng, people, regions, 0.3) - 0.02 * age[:, None]
    x[:, :DIFFERING] += 0.2 * scale * patient[:, None]
    with (folder / "panel.bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for start in range(0, snps, 100 * RUN):
            counts = linked_calls(rng, people, 100)
            calls = PackedCalls.from_table(pd.DataFrame(counts.T, copy=False))
            bed.write(calls.words.view(np.uint8)[:, : people // 4].tobytes())
            for snp, effect in planted.items():
                if start <= snp < start + len(counts):
                    x[:, :DIFFERING] += effect * scale * np.nan_to_num(counts[snp - start, :, None])
    (folder / "panel.fam").write_text("".join(f"f {name} 0 0 0 -9\n" for name in ids))
    lines = (f"{1 + 22 * i // snps}\trs{i}\t0\t{5000 * i}\tA\tG\n" for i in range(snps))
    (folder / "panel.bim").write_text("".join(lines))
    table(x).set_axis(pd.Index(ids, name="id")).to_csv(folder / "features.csv", float_format="%.4f")
    subjects = {"id": ids, "diagnosis": np.where(patient, "patient", "control"), "age": age}
    subjects |= {"sex": rng.choice(["F", "M"], people), "site": rng.choice(list("abcd"), people)}
    pd.DataFrame(subjects).to_csv(folder / "subjects.csv", index=False)
    return {f"rs{snp}" for snp in planted}


def time_study(target: float | None = None, **size: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        planted = write_study(folder, **size)
        took, gigabytes = measured_command(
            "joint", "--features", folder / "features.csv", "--subjects", folder / "subjects.csv",
            "--group", "diagnosis", "--genotypes", folder / "panel.bed", "--adjust", "age,sex,site",
            "--out", folder / "result",
        )  # fmt: skip
        record = json.loads((folder / "result" / "run.json").read_text())
        snps = pd.read_csv(folder / "result" / "snps.csv", low_memory=False)
    true = snps["snp"].isin(planted)
    found = snps.loc[true & (snps["block_pip"] > 0.5), "snp"].nunique()
    false = snps.loc[snps["selected"] & ~snps["block"].isin(snps["block"][true]), "snp"].nunique()
    report("joint, " + " x ".join(f"{count:,}" for count in size.values()), [took], target)
    print(
        f"  {record['convergence']['ending']} in {record['seconds']:.1f} s of analysis, at "
        f"{gigabytes:.2f} GB; blocks of {found} of {len(planted)} planted SNPs, and {false} others"
    )
    return took


def main() -> None:
    tenths = {name: FULL | {name: count // 10} for name, count in FULL.items()}
    time_study(people=2000, regions=40, snps=5000)  # also compiles what a large panel needs
    whole = time_study(60, **FULL)
    for name, size in tenths.items():
        compare(f"ten times the {name} take", whole / time_study(**size), at_most=10)


if __name__ == "__main__":
    main()
