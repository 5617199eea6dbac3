"""Genotype formats."""

import sys

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

from neurolocus.inference import InputError
from neurolocus.inference.genetics import aligned, allele_frequency, hardy_weinberg
from neurolocus.inference.io.genotypes import read_genotypes
from neurolocus.inference.io.variants import SnpChoice

COUNTS = np.array([[0, 1], [1, np.nan], [2, 0], [0, 0]])
IDS = ["007", "b_1", "c", "d"]
ALLELES = pd.DataFrame({"counted": ["A", "T"], "other": ["G", "C"]}, ["rs1", "rs2"])
VCF = """##fileformat=VCFv4.2
##contig=<ID=chr1>
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT 007 b_1 c d
chr1 100 rs1 G A . . . GT 0/0 0|1 1/1 0/0
chr1 150 rs9 G A,C . . . GT 0/0 0/2 1/1 0/0
chr1 200 rs2 C T . . . GT 0/1 ./1 0/0 0/0
""".replace(" ", "\t")
TEXTS = {
    "calls.vcf": VCF,
    "dosages.vcf": VCF.replace("GT\t0/1\t./1\t0/0\t0/0", "DS\t1\t.\t0\t0"),
    "letters.csv": "id,rs1,rs2\n007,GG,C/T\nb_1,ag,--\nc,AA,CC\nd,G G,CC\n",
    "counts.tsv": "id\trs1\trs2\n007\t0\t1\nb_1\t1\t-9\nc\t2\t0\nd\t0\t0\n",
    "major.raw": "FID IID PAT MAT SEX PHENOTYPE rs1_G rs2_C(/T)\n"
    + "".join(
        f"f {i} 0 0 1 -9 {v}\n" for i, v in zip(IDS, ["2 1", "1 NA", "0 2", "2 2"], strict=True)
    ),
    "turned.traw": "CHR SNP (C)M POS COUNTED ALT f_007 b_1_b_1 0_c d_d\n"
    "1 rs1 0 100 A G 0 1 2 0\n1 rs2 0 200 C T 1 NA 2 2\n",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in TEXTS.items():
        (tmp_path / name).write_text(text)
    properties = {
        "iid": IDS,
        "sid": ["rs1", "rs2"],
        "chromosome": ["1", "1"],
        "bp_position": [100, 200],
    }
    to_bed(
        tmp_path / "panel.bed",
        COUNTS,
        properties | {"allele_1": ["A", "T"], "allele_2": ["G", "C"]},
    )
    return tmp_path


@pytest.mark.parametrize("name", [*TEXTS, "panel.bed", "panel"])
def test_each_format_gives_the_same_counts(folder, name):
    dosages, alleles, _ = read_genotypes(folder / name)
    assert (list(dosages.index), list(dosages.columns)) == (IDS, ["rs1", "rs2"])
    np.testing.assert_array_equal(aligned(dosages, alleles, ALLELES), COUNTS)


@pytest.mark.parametrize("name", ["calls.vcf", "turned.traw", "panel.bed"])
def test_snps_are_chosen_by_name_range_or_file(folder, name):
    (folder / "list.txt").write_text("SNP\nrs2\nrs404\n")
    for items in (["rs2"], ["chr1:160-900"], [str(folder / "list.txt")]):
        chosen = read_genotypes(folder / name, SnpChoice.parse(items))
        assert list(chosen.dosages.columns) == ["rs2"]
    assert "'rs404'" in chosen.notes[0]
    with pytest.raises(InputError, match="none of the SNPs asked for"):
        read_genotypes(folder / name, SnpChoice.parse(["2:1-900"]))


def test_snp_lists_with_comments_columns_or_sheets(folder):
    (folder / "notes.txt").write_text("# rs1 failed\nrs2  # COMT\n")
    table = pd.DataFrame({"gene": ["COMT"], "rsID": ["rs2"], "proxy": ["rs1"]})
    table.to_csv(folder / "list.csv", index=False)
    table.to_excel(folder / "list.xlsx", index=False)
    for name in ("notes.txt", "list.csv", "list.xlsx"):
        assert SnpChoice.parse([str(folder / name)]).names == {"rs2"}
    with pytest.raises(InputError, match="does not exist"):
        SnpChoice.parse([str(folder / "absent.txt")])


def test_haploid_calls_and_dosages_share_a_scale(tmp_path):
    records = (
        "chrX 1 . G A . . . GT 0 1 0/1 .\nchrX 2 rs2;rs3 G A . . . GT:DS 0:0.25 1:1 0/1:1 1/1\n"
    )
    header = VCF[: VCF.index("chr1\t100")].replace("chr1", "chrX")
    (tmp_path / "x.vcf").write_text(header + records.replace(" ", "\t"))
    dosages = read_genotypes(tmp_path / "x.vcf", SnpChoice.parse(["23:1-1", "rs3"])).dosages
    assert list(dosages.columns) == ["X:1:A:G", "rs3"]
    np.testing.assert_array_equal(dosages.T, [[0, 2, 1, np.nan], [0.5, 2, 1, 2]])


def test_pasted_columns_and_failed_calls(tmp_path):
    (tmp_path / "g.csv").write_text("id,rs1_A,kgp2_T,rs3\na,0,1,00\nb,2,1,00\n")
    dosages, alleles, _ = read_genotypes(tmp_path / "g.csv")
    assert alleles["counted"].to_dict() == {"rs1": "A", "kgp2": "T", "rs3": ""}
    assert dosages["rs3"].isna().all()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.csv", "id,rs1\na,-1\nb,0\nc,1\n", "-1 could be a genotype"),
        ("g.ped", "f a 0 0 1 2 A G\n", "--make-bed"),
        ("g.csv.gz", "", "unpack it"),
        ("g.vcf.gz.tbi", "", "is an index"),
        ("g.vcf", VCF.replace("GT\t", "GP\t"), "chr1:100 has neither calls"),
    ],
    ids=lambda value: value[:12],
)
def test_what_cannot_be_read_says_what_to_do(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_genotypes(tmp_path / name)


def test_damaged_files_and_missing_libraries_are_named(folder, monkeypatch):
    (folder / "panel.bed").write_bytes((folder / "panel.bed").read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        read_genotypes(folder / "panel.bed")
    (folder / "calls.vcf").write_text(VCF[:-9])
    with pytest.raises(InputError, match="damaged or cut short"):
        read_genotypes(folder / "calls.vcf")
    monkeypatch.setitem(sys.modules, "cyvcf2", None)
    with pytest.raises(InputError, match="pip install cyvcf2"):
        read_genotypes(folder / "dosages.vcf")


@pytest.mark.reference
@pytest.mark.parametrize(
    "name",
    ["comt.pgen", "comt.vcf.gz", "comt.raw", "comt_plink2.raw", "comt_AD.raw", "comt.traw", "bcf"],
)
def test_every_format_of_comt_agrees(reference, tmp_path, name):
    path = reference / "genotypes" / name
    if name == "bcf":
        import cyvcf2

        source, path = cyvcf2.VCF(str(path.with_name("comt.vcf.gz"))), tmp_path / "comt.bcf"
        writer = cyvcf2.Writer(str(path), source, mode="wb")
        for record in source:
            writer.write_record(record)
        writer.close()
    bed = read_genotypes(reference / "genotypes" / "comt.bed")
    dosages, alleles, _ = read_genotypes(path)
    assert dosages.shape == (378, 310)
    pd.testing.assert_frame_equal(aligned(dosages, alleles, bed.alleles), bed.dosages)


@pytest.mark.reference
def test_frequencies_and_hardy_weinberg_match_plink(reference):
    folder = reference / "genotypes"
    dosages = read_genotypes(folder / "comt.bed").dosages.to_numpy()
    frequency = allele_frequency(dosages)
    frq, hwe = (pd.read_csv(folder / f"comt.{kind}", sep=r"\s+") for kind in ("frq", "hwe"))
    # PLINK prints four significant digits.
    np.testing.assert_allclose(np.minimum(frequency, 1 - frequency), frq["MAF"], rtol=6e-4)
    np.testing.assert_allclose(hardy_weinberg(dosages), hwe["P"], rtol=6e-4)
