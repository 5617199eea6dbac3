"""Tables as people save them."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurolocus.inference import InputError, StudyFiles, load_study
from neurolocus.inference.io.features import read_features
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
