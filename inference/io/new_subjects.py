"""Tell which of a new subject's files is which, by the names that a fitted study knows."""

from contextlib import suppress
from pathlib import Path

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.io.features import read_features
from neurolocus.inference.io.recognise import GENOTYPES, MOST_TABLES, TABLES, Folder, scan
from neurolocus.inference.io.tables import column_key
from neurolocus.inference.settings import StudyFiles
from neurolocus.inference.study import Study


def recognise_new(path: Path, fitted: Study) -> StudyFiles:
    """`path` is a folder, or one table that holds everything."""
    folder = Folder(path.parent, [path]) if path.is_file() else scan(path)
    regions = {name.casefold() for name in fitted.features.columns}
    images = fitted.files and fitted.files.images
    confounds = [] if fitted.confounds is None else list(fitted.confounds.columns)
    columns = {column_key(name) for name in confounds or [images] if name}
    features, subjects, genotypes = [], [], folder.ending(GENOTYPES)
    for file in folder.ending(TABLES)[:MOST_TABLES]:
        with suppress(*[InputError] * path.is_dir()):
            table = folder.table(file)
            if columns and columns <= set(map(column_key, table.header)):
                subjects.append(file)
            if fitted.snp_names.isin(table.header).any():
                genotypes.append(file)
            if fitted.features.columns.isin(table.header).any() or file not in subjects + genotypes:
                held = {n.casefold() for n in read_features(table, None, confounds).table.columns}
                features += [str(file)] * bool(held & regions)
                regions -= held
    if not features and not (images and subjects):
        raise InputError(
            f"No table there has the model's regions ({listing(fitted.features.columns, 3)}). "
            "Give one with a row per person, and the same column names."
        )
    if confounds and not subjects:
        raise InputError(
            f"The model was adjusted for {listing(confounds)}, and no table there has those "
            "columns. Add one, in the same folder or upload."
        )
    first = {"subjects": subjects, "genotypes": genotypes}
    return StudyFiles(
        features=features, **{n: str(found[0]) for n, found in first.items() if found}
    )
