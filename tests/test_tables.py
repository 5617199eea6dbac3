"""Tables as people save them."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurolocus.inference import InputError, StudyFiles, load_study
from neurolocus.inference.confounds import Design
from neurolocus.inference.io.features import read_features
from neurolocus.inference.io.studies import load_new_subjects
from neurolocus.inference.io.tables import read_table
from neurolocus.inference.io.writing import csv_text

CLEAN = pd.DataFrame({"a": [1.5, -2.25, np.nan], "b c": [1234.5, 0.5, 7]}, ["007", "NA", "x1"])
PLAIN = "id,a,b c\n007,1.5,1234.5\nNA,-2.25,0.5\nx1,,7\n"
FORMS = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "semicolons": PLAIN.replace(",", ";").replace(".", ","),
    "mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "title and empty rows": "Volumes, March\n,,\n\n" + PLAIN.replace("\nNA", "\n,,\nNA") + ",,\n",
    "trailing separators": PLAIN.replace("\n", ",,\n"),
    "stray spaces": PLAIN.replace(",", " , "),
    "n/a": PLAIN.replace(",,", ",n/a,"),
    "whitespace": 'id  a "b c"\n 007 1.5   1234.5\nNA\t-2.25 0.5 \nx1 NA 7\n',
    "R row names": '"a" "b c"\n"007" 1.5 1234.5\n"NA" -2.25 0.5\n"x1" NA 7\n',
    "pandas index": PLAIN.replace("id", "", 1),
    "thousands and minus": PLAIN.replace("1234.5", '"1,234.5"').replace("-", "−"),
    "ID last": "a,b c,Subject ID\n1.5,1234.5,007\n-2.25,0.5,NA\n,7,x1\n",
}


def read(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_features(read_table(tmp_path / name), None)


def assert_clean(found):
    assert (list(found.index), list(found.columns)) == (list(CLEAN.index), list(CLEAN.columns))
    np.testing.assert_array_equal(found, CLEAN)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(tmp_path, form):
    assert_clean(read(tmp_path, FORMS[form]).table)


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Notes": ["scanned in March"]}).to_excel(
            book, sheet_name="About", index=False
        )
        CLEAN.rename_axis("id").to_excel(book, sheet_name="Data", startrow=2)
        book.sheets["Data"]["A1"] = "Volumes"
    assert_clean(read_features(read_table(tmp_path / "book.xlsx"), None).table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("0.5", "O.5"), "table.csv, line 3, column 'b c': 'O.5' is not a number"),
        (PLAIN.replace("-2.25,", ""), "line 3: 2 cells, but the header on line 1 has 3"),
        (PLAIN.replace("-2.25", "-2,25"), "line 3: 4 cells"),
        (PLAIN.replace("x1", "007"), "more than one row has the ID '007'"),
        (PLAIN.replace("x1", "1.2E+11"), "rounded the IDs"),
        (PLAIN.replace("x1", ""), "line 4, column 'id': the ID is empty"),
        ('id,a\nx,"1,234"\ny,980\n', "decimals or thousands"),
        (PLAIN.replace("x1", "é").encode("cp1252"), "line 4: this is not UTF-8"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        ("", "no rows"),
        (PLAIN.replace("NA", '"NA'), "line 3: a quote"),
        ("id\ta\nx\t1.148\ny\t980\n", "decimals or thousands"),
        (PLAIN.partition("\n")[2], "starts with numbers"),
        (",code,a\n0,17,1.5\n1,4,2.5\n", "counts the rows"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    values=st.lists(
        st.lists(st.floats(-900, 900).map(lambda v: round(v, 2)), min_size=3, max_size=3),
        min_size=2,
        max_size=6,
    ),
    separator=st.sampled_from(",;\t"),
    comma=st.booleans(),
    title=st.sampled_from(["", "Export\n", "Study 4; wave 2\n\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_dialect_round_trips(tmp_path_factory, values, separator, comma, title, quoting):
    text = io.StringIO()
    rows = [
        [f"s{i}", *(repr(v).replace(".", "," if comma else ".") for v in row)]
        for i, row in enumerate(values)
    ]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(
        [["code", "a", "b", "c"], *rows]
    )
    found = read(tmp_path_factory.getbasetemp(), title + text.getvalue()).table
    np.testing.assert_array_equal(found, values)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.text('ab1.-,;\t "\n#', max_size=40))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    try:
        assert read(tmp_path_factory.getbasetemp(), text).table.index.is_unique
    except InputError as error:
        assert "table.csv" in str(error)


def test_freesurfer_zeros_are_missing_and_totals_are_not_regions(tmp_path):
    text = "Measure:volume\tLeft-Thalamus-Proper\tRight-Thalamus\tBrainSegVolNotVent\teTIV\n"
    text += "s1\t0\t7000\t1\t2\ns2\t7100\t7200\t1\t2\n"
    found = read(tmp_path, text).table
    np.testing.assert_array_equal(found, [[np.nan, 7000], [7100, 7200]])
    assert read(tmp_path, text.replace("Measure:volume", "id")).table.iloc[0, 0] == 0


def test_subjects_table_codes(tmp_path):
    rows = [
        f"f{i} s{i} {[1, 2, 1, 2, 0, -9][i % 6]} {['NA', 'EU'][i % 2]} {[30 + i, -9999][i == 7]}"
        for i in range(24)
    ]
    (tmp_path / "s.txt").write_text("\n".join(["FID IID PHENOTYPE Site age", *rows]))
    (tmp_path / "f.csv").write_text("id,a\n" + "".join(f"s{i},{i}\n" for i in range(24)))
    files = StudyFiles(
        features=[str(tmp_path / "f.csv")],
        subjects=str(tmp_path / "s.txt"),
        group="phenotype",
        adjust=["site", "AGE"],
    )
    with pytest.raises(InputError, match="do not say who the patients are"):
        load_study(files)
    study = load_study(files.replace(case="2"))
    assert (study.levels, list(study.group_sizes)) == (("1", "2"), [8, 7])
    assert set(study.confounds["Site"]) == {"NA", "EU"}


def small_study(tmp_path, subjects=None, features=None, name="s.csv", **settings):
    """Six subjects, 1 to 6. Other keywords ending in _text become files."""
    texts = {
        "features": features or "id,a,b\n" + "".join(f"{i},{i}.5,{7 - i}.5\n" for i in range(1, 7)),
        "subjects": subjects or with_column("x", "123456"),
    }
    texts |= {key[:-5]: settings.pop(key) for key in list(settings) if key.endswith("_text")}
    paths = {key: tmp_path / (name if key == "subjects" else f"{key}.csv") for key in texts}
    for key, path in paths.items():
        path.write_text(texts[key], encoding="utf-8")
    files = {key: str(path) for key, path in paths.items()}
    files["features"] = [files["features"]]
    return load_study(StudyFiles(**{"group": "status"} | files | settings))


def with_column(name, values):
    rows = (f"{i},{['case', 'control'][i % 2]},{v}\n" for i, v in enumerate(values, 1))
    return f"id,status,{name}\n" + "".join(rows)


@pytest.mark.parametrize("form", ["{}.0", "{}/", "/data/fs/sub-0{}/", "./{}"])
def test_ids_as_pandas_and_freesurfer_write_them(tmp_path, form):
    features = "a,lh.aparc.volume\n" + "".join(f"{i},{form.format(i)}\n" for i in range(6, 0, -1))
    study = small_study(tmp_path, features=features)
    assert list(study.features["a"][study.groups == "case"]) == [6, 4, 2]


def test_row_numbers_are_not_taken_as_ids(tmp_path):
    subjects = ",code,status\n" + "".join(f"{i},{7 - i},{'ab'[i % 2]}\n" for i in range(1, 7))
    with pytest.raises(InputError, match="counts the rows, so the IDs may be in 'code'"):
        small_study(tmp_path, subjects, case="a")
    assert small_study(tmp_path, subjects, case="a", id="code").groups["6"] == "b"


def test_spellings_of_one_level_are_one_level(tmp_path):
    for name, values in (
        ("sex", ["M", "male", "m", "Female", "F", "f"]),
        ("site", ["Zürich", "Zu\u0308rich", "zürich", "New York", "New\xa0York", "new york"]),
    ):
        study = small_study(tmp_path, with_column(name, values), adjust=[name])
        assert len(Design.learn(study.confounds).levels[name]) == 2
    study = small_study(tmp_path, with_column("sex", "120120"), adjust=["sex"])
    assert Design.learn(study.confounds).levels == {"sex": ["0", "1", "2"]}


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("sex", "MFMF1M", "mixes letters and numbers"),
        ("age", [f"04{i // 2}Y" for i in range(6)], "line 2, column 'age': '040Y' is not a number"),
    ],
)
def test_unclear_confounds_are_named(tmp_path, name, values, message):
    with pytest.raises(InputError, match=message):
        small_study(tmp_path, with_column(name, values), adjust=[name])


def test_a_fam_file_as_the_subjects_table(tmp_path):
    fam = "".join(f"f {i} 0 0 {'121210'[i - 1]} {'112202'[i - 1]}\n" for i in range(1, 7))
    study = small_study(tmp_path, fam, name="s.fam", group="phenotype", case="2", adjust=["sex"])
    assert study.groups.to_dict() == {"1": "1", "2": "1", "3": "2", "4": "2"}
    with pytest.raises(InputError, match="add a first line of column names"):
        small_study(tmp_path, fam, group="phenotype")


def test_other_columns_are_neither_regions_nor_snps(tmp_path):
    found = read(tmp_path, "id,a,,IQ,rs4680\nx,1.5,2.5,100,1\n")
    assert list(found.table.columns) == ["a"]
    assert "without a name after a', 'IQ', 'rs4680'" in found.notes[0]
    genotypes = "id,Dx,rs1\n" + "".join(f"{i},{i % 2},{i % 3}\n" for i in range(1, 7))
    assert list(small_study(tmp_path, genotypes_text=genotypes).snp_names) == ["rs1"]
    with pytest.raises(InputError, match="'status' would be read as a SNP"):
        small_study(tmp_path, genotypes_text=genotypes.replace("Dx", "status"))


def test_new_genotypes_without_letters_are_declared(tmp_path):
    for name, unchecked in (("rs1", True), ("rs1_A", False)):
        genotypes = f"id,{name}\n" + "".join(f"{i},{i % 3}\n" for i in range(1, 7))
        study = small_study(tmp_path, genotypes_text=genotypes)
        files = StudyFiles(features=study.files.features, genotypes=study.files.genotypes)
        notes = load_new_subjects(files, study).notes
        assert any("No allele letters" in note for note in notes) == unchecked


def test_networks(tmp_path):
    for text in (",B,A\nb,0,2\na,2,0\n", "a,b\n0,2\n2,0\n"):
        assert small_study(tmp_path, network_text=text).network.loc["a", "b"] == 2
    with pytest.raises(InputError, match="lists pairs"):
        small_study(tmp_path, network_text="from,to,weight\na,b,2\n")


def test_exported_text_is_not_a_formula_and_reads_back(tmp_path):
    text = csv_text(pd.DataFrame({"id": ["=1+1", "-5", "@x"], "+a": [-1.5, 2, 3]}))
    assert text == "id,'+a\n'=1+1,-1.5\n-5,2.0\n'@x,3.0\n"
    found = read(tmp_path, text).table
    assert (list(found.index), list(found.columns)) == (["=1+1", "-5", "@x"], ["+a"])


@pytest.mark.reference
def test_enigma_tables_load_as_they_are(reference):
    folder = reference / "enigma"
    tables = [
        str(folder / name)
        for name in ("metr1_SubVol.csv", "metr2_CortThick.csv", "metr3_CortSurf.csv")
    ]
    study = load_study(
        StudyFiles(
            features=tables, subjects=str(folder / "cov.csv"), group="Dx", case="1", atlas="desikan"
        )
    )
    assert study.features.shape == (20, 16 + 68 + 68)
    assert list(study.features.columns[study.atlas.locate(study.features.columns) < 0]) == [
        "LLatVent",
        "RLatVent",
    ]
    assert study.features.loc["sub-PX003", "Lhippo"] == 4209.5
