"""Whatever is written in a format is read back, and whatever is damaged gets a message."""

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from test_genotypes import TEXTS
from test_images import LABEL_FILES

from neurolocus.inference import InputError, JointSettings, StudyFiles
from neurolocus.inference.genetics import aligned
from neurolocus.inference.io.config import Config, config_text, read_config
from neurolocus.inference.io.events import read_events, read_run_confounds
from neurolocus.inference.io.genotypes import read_genotypes
from neurolocus.inference.io.labels import read_labels

seeded = settings(max_examples=60, derandomize=True, deadline=None)
CALLS = arrays(
    float,
    st.tuples(st.integers(1, 6), st.integers(1, 4)),
    elements=st.sampled_from([0, 1, 2, np.nan]),
)
WORDS = st.from_regex(r"[A-Zäß][a-zé_-]{2,8}( [a-z]{3,5})?", fullmatch=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("readers")


def write_calls(path, calls):
    """Counts of A, against G."""
    table = calls.astype("Int64")
    if path.suffix == ".bed":
        letters = {"allele_1": ["A"] * calls.shape[1], "allele_2": ["G"] * calls.shape[1]}
        to_bed(
            path,
            calls.to_numpy(copy=True),
            {"iid": list(calls.index), "sid": list(calls)} | letters,
        )
    elif path.suffix == ".raw":
        front = pd.DataFrame(
            {"FID": "f", "IID": calls.index, "PAT": 0, "MAT": 0, "SEX": 1, "PHENOTYPE": -9},
            calls.index,
        )
        front.join((2 - table).add_suffix("_G(/A)")).to_csv(path, sep=" ", na_rep="NA", index=False)
    elif path.suffix == ".traw":
        front = pd.DataFrame(
            {"CHR": 1, "SNP": calls.columns, "(C)M": 0, "POS": 9, "COUNTED": "A", "ALT": "G"},
            calls.columns,
        )
        front.join(table.T.add_prefix("0_")).to_csv(path, sep="\t", na_rep="NA", index=False)
    else:
        letters = calls.map(lambda count: {0: "GG", 1: "A/G", 2: "aa"}.get(count, "--"))
        letters.to_csv(path, sep=";", index_label="id")


@pytest.mark.parametrize("suffix", [".bed", ".raw", ".traw", ".csv"])
@seeded
@given(CALLS)
def test_any_calls_are_read_back(folder, suffix, counts):
    counts = np.vstack([counts, np.ones(counts.shape[1])])
    calls = pd.DataFrame(counts).rename(index="s{}".format, columns="rs{}".format)
    write_calls(path := folder / f"calls{suffix}", calls)
    dosages, alleles, _ = read_genotypes(path)
    wanted = pd.DataFrame({"counted": "A", "other": "G"}, calls.columns)
    assert list(dosages.index) == list(calls.index)
    np.testing.assert_array_equal(aligned(dosages, alleles, wanted), counts)


@seeded
@given(
    st.dictionaries(st.integers(1, 2000), WORDS, min_size=1),
    st.sampled_from(["{}\t{}", "{},{}", "{} {} 10 20 30 0", '{};"{}"']),
    st.booleans(),
)
def test_any_atlas_names_are_read_back(folder, names, line, header):
    lines = [line.format("index", "name")] * (header and "10" not in line)
    lines += [line.format(*pair) for pair in names.items()]
    (path := folder / "names.txt").write_text("\r\n".join(lines), encoding="utf-8")
    assert read_labels(path, names) == names


@seeded
@given(
    st.text(min_size=1),
    st.lists(st.text(min_size=1)),
    st.floats(-8, 0),
    st.none() | st.floats(0.001, 0.5),
)
def test_any_study_toml_is_read_back(folder, group, adjust, e, w):
    files = StudyFiles(features=[str(folder / "a b.csv")], group=group, adjust=adjust, atlas="aal")
    config = Config(files, joint=JointSettings(e=e, w=w))
    (folder / "study.toml").write_text(config_text(config, folder), encoding="utf-8")
    read = read_config(folder)
    assert (read.study.values(), read.joint.values()) == (files.values(), config.joint.values())


def genotypes(path):
    dosages = read_genotypes(path)[0].to_numpy()
    assert dosages.ndim == 2


SAMPLES = [
    *((name, text, genotypes) for name, text in TEXTS.items() if not name.endswith("vcf")),
    *(
        (name, text, lambda path: read_labels(path, [3, 10, 12]))
        for name, text in LABEL_FILES.items()
    ),
    (
        "events.tsv",
        "onset\tduration\ttrial_type\n1.5\t2\tgo\n9\tn/a\tstop\n",
        lambda path: read_events([path]),
    ),
    ("go.txt", "1.5 2 1\n9 0 1\n", lambda path: read_events([path])),
    ("confounds.tsv", "trans_x\tdvars\n0.1\tn/a\n-0.2\t1e1\n", read_run_confounds),
    (
        "study.toml",
        'format_version = 1\n[study]\nadjust = ["a"]\ncase = 1\n[joint]\ne = -3\n',
        read_config,
    ),
]
EDITS = st.tuples(st.floats(0, 1), st.integers(0, 12), st.text('\t\n ,;"[]=.-_09Ae/', max_size=3))


@settings(seeded, max_examples=1200)
@given(st.sampled_from(SAMPLES), st.lists(EDITS, min_size=1, max_size=3))
def test_a_damaged_file_is_read_or_gets_a_message_and_raises_nothing_else(folder, sample, edits):
    name, text, read = sample
    for share, removed, added in edits:
        at = int(share * len(text))
        text = text[:at] + added + text[at + removed :]
    (folder / name).write_text(text)
    try:
        read(folder / name)
    except InputError as error:
        assert name in str(error)
