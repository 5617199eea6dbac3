"""Load a study from its files."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import pandas as pd

from neurolocus.inference.atlas import Atlas
from neurolocus.inference.errors import InputError, counted, listing
from neurolocus.inference.extraction import Extraction, extract_regions
from neurolocus.inference.identifiers import match_ids, refuse_repeats, refuse_rounded
from neurolocus.inference.io.atlases import load_atlas
from neurolocus.inference.io.cells import holds_numbers, labels, numbers
from neurolocus.inference.io.config import absolute, named_paths, read_config
from neurolocus.inference.io.features import (
    Features,
    combine_features,
    read_features,
    refuse_row_numbers,
)
from neurolocus.inference.io.genotypes import genotype_files, read_genotypes
from neurolocus.inference.io.scans import row_per_subject, scans_of_bids, scans_of_table
from neurolocus.inference.io.subjects import read_confounds, read_groups, read_labels_of
from neurolocus.inference.io.tables import Table, read_table, typed_in
from neurolocus.inference.io.variants import SnpChoice
from neurolocus.inference.settings import QualitySettings, StudyFiles
from neurolocus.inference.study import Study
from neurolocus.inference.validation.locking import Lock

Watch = Callable[[float], None] | None

MOST_HASHED_BYTES = 1 << 28


def image_paths(files: StudyFiles) -> list[Path]:
    return list(_image_paths(files, _table_reader(files))[0]) if files.images else []


def _hashes(files: StudyFiles) -> dict[str, str]:
    paths = named_paths(files)
    paths += genotype_files(Path(files.genotypes)) if files.genotypes else []
    hashes = {}
    for path in filter(Path.is_file, paths):
        with path.open("rb") as stream:
            digest = hashlib.sha256(stream.read(MOST_HASHED_BYTES)).hexdigest()
        # Hashing a whole genome would take longer than the analysis.
        size = path.stat().st_size
        scope = "" if size <= MOST_HASHED_BYTES else f" (first {MOST_HASHED_BYTES} of {size} bytes)"
        hashes[str(path)] = f"sha256:{digest}{scope}"
    return hashes


def _network(path: str) -> pd.DataFrame:
    table = read_table(path)
    places = [place for place in range(len(table.header)) if holds_numbers(table, place)]
    # A square table of numbers has no row names, and its rows are in the header's order.
    if len(places) == len(table.header) == len(table.cells):
        return pd.DataFrame(numbers(table, places), table.header, table.header)
    if len(table.header) == 3 and places == [2]:
        raise InputError(f"{table.name} lists pairs. Give a table of regions by regions instead.")
    values = numbers(table, range(1, len(table.header)))
    return pd.DataFrame(values, table.ids(0).rename(None), table.header[1:])


def _genes(path: str) -> pd.DataFrame:
    table = read_table(path, ["gene"])
    return pd.DataFrame({name: labels(table, table.require(name)) for name in ("snp", "gene")})


def _subject_ids(table: Table, column: str | None, wanted: pd.Index) -> pd.Index:
    place = table.id_place(column)
    refuse_row_numbers(table, place)
    overlap = [len(set(wanted).intersection(cells)) for cells in table.cells.T]
    best = overlap.index(max(overlap))
    # Small whole numbers match a column of ages or scores by accident.
    if not overlap[place] and 2 * overlap[best] > len(wanted) and not wanted[0].isdigit():
        raise InputError(
            f"{table.name}: the IDs in '{table.header[place]}' ({listing(table.ids(place), 2)}) "
            f"are not those of the brain measures, but '{table.header[best]}' has them. "
            f"Give --id {table.header[best]}."
        )
    return table.ids(place)


def _table_reader(files: StudyFiles) -> Callable[[str], Table]:
    return cache(
        partial(
            read_table, expected=[files.id, files.group, files.images, files.effects, files.bold]
        )
    )


def _image_paths(
    files: StudyFiles, table_at: Callable[[str], Table]
) -> tuple[pd.Series, list[str]]:
    if not (files.subjects and files.images):
        raise InputError("Images need --subjects and --images.")
    table = table_at(files.subjects)
    names = labels(table, table.require(files.images))
    paths = pd.Series(names, table.ids(table.id_place(files.id)), dtype=object)
    without, paths = paths.index[paths.isna()], paths.dropna()
    if paths.empty:
        raise InputError(f"{table.name}: the column '{files.images}' is empty.")
    refuse_rounded(paths.index, table.name)
    refuse_repeats(paths.index, table.name)
    folder = Path(files.subjects).parent
    paths = paths.map(partial(typed_in, folder))
    notes = [f"{table.name}: no image is named for {listing(without)}."] if len(without) else []
    return paths, notes


def _extract(
    files: StudyFiles, table_at: Callable[[str], Table], atlas: Atlas | None, watch: Watch
) -> Extraction:
    paths, notes = _image_paths(files, table_at)
    if not atlas:
        raise InputError("Images are summarised by region, so they need --atlas.")
    extraction = extract_regions(paths, atlas, files.summary, files.zero_is_missing, watch)
    extraction.notes.extend(notes)
    return extraction


def extract_files(files: StudyFiles, watch: Watch = None) -> Extraction:
    atlas = load_atlas(files.atlas, files.labels) if files.atlas else None
    extraction = _extract(files, _table_reader(files), atlas, watch)
    extraction.notes.extend(atlas.notes if atlas else ())
    return extraction


def _subject_columns(files: StudyFiles) -> list[str]:
    return [*filter(None, [files.group]), *files.adjust, *files.covariates]


def _joined(
    files: StudyFiles, table_at: Callable[[str], Table], measures: pd.DataFrame | pd.Series,
    sources: dict[str, str], atlas: Atlas | None, quality: QualitySettings | None,
) -> Study:  # fmt: skip
    """`measures`, which are features or images, with the subjects table and the genotypes."""
    sources = sources | {n: Path(getattr(files, n) or n).name for n in ("genotypes", "network")}
    groups = confounds = covariates = dosages = alleles = families = sites = None
    notes: list[str] = []
    if _subject_columns(files):
        table = table_at(files.subjects)
        ids = _subject_ids(table, files.id, measures.index)
        groups = read_groups(table, ids, files.group) if files.group else None
        confounds = read_confounds(table, ids, files.adjust, files.categorical)
        covariates = read_confounds(table, ids, files.covariates, files.categorical)
        families, sites = (read_labels_of(table, ids, name) for name in (files.family, files.site))
        sources |= {"groups": table.name, "confounds": table.name}
    if files.genotypes:
        dosages, alleles, notes = read_genotypes(
            files.genotypes, SnpChoice.parse(files.snps), files.id
        )
        if groups is not None and groups.name in dosages:
            raise InputError(
                f"{sources['genotypes']}: the diagnosis '{groups.name}' would be read as a SNP. "
                "Remove that column, or choose the SNPs with --snps."
            )
    features, images = (None, measures) if isinstance(measures, pd.Series) else (measures, None)
    study = Study(
        features, groups, dosages, confounds, _network(files.network) if files.network else None,
        images=images, covariates=covariates, mask=files.mask, case=files.case, atlas=atlas,
        alleles=alleles, quality=quality, sources=sources, families=families, sites=sites,
        genes=_genes(files.genes) if files.genes else None, simulated=files.simulated,
    )  # fmt: skip
    if groups is not None and study.case is None and len(study.levels) == 2:
        raise InputError(
            f"{sources['groups']}, column '{groups.name}': the labels {listing(study.levels)} "
            "do not say who the patients are. Choose under 'Patients are', or give --case."
        )
    study.notes[:0] = notes
    return study


def _load(
    files: StudyFiles,
    quality: QualitySettings | None,
    atlas: Atlas | None,
    watch: Watch,
    typed_id: str | None,
    voxels: bool = False,
) -> Study:
    if not (files.features or files.images):
        raise InputError("No brain measures are given. Name a table with --features.")
    columns = _subject_columns(files)
    if columns and not files.subjects:
        raise InputError(f"Name the table that holds {listing(columns)} with --subjects.")
    if voxels and files.features and files.images:
        raise InputError("Give --images or --features, not both.")
    table_at = _table_reader(files)
    tables = filter(None, [files.subjects, *files.features])
    if typed_id and all(table_at(path).find(typed_id) is None for path in tables):
        names = listing(table_at(files.subjects or files.features[0]).header)
        raise InputError(f"No table has the ID column '{typed_id}'. There are {names}.")
    others = [*columns, *filter(None, [files.images, files.family, files.site])]
    parts = [(Path(p).name, read_features(table_at(p), files.id, others)) for p in files.features]
    images = example = None
    if files.images and voxels:
        images, more = _image_paths(files, table_at)
        parts.append(("the images", Features(pd.DataFrame(index=images.index), more)))
    elif files.images:
        extraction = _extract(files, table_at, atlas, watch)
        example = extraction.example
        parts.append(("the images", Features(extraction.values, extraction.notes)))
    features, lacking = combine_features([(name, part.table) for name, part in parts])
    notes = [note for _, part in parts for note in part.notes]
    for path, (name, part) in zip(files.features, parts, strict=False):
        # A score kept beside the diagnosis would be analysed as a region.
        if path == files.subjects:
            notes.append(f"{name}: check that all are regions: {listing(part.table.columns, 20)}.")
    sources = {"features": ", ".join(name for name, _ in parts)}

    study = _joined(
        files, table_at, features if images is None else images, sources, atlas, quality
    )
    if study.groups is not None or voxels:
        absent = lacking[study.features.index]
        study.leave_out_subjects((absent != "").to_numpy(), [f"not in {name}" for name in absent])
    study.notes[:0] = notes
    study.example_image = example
    return study


def _load_scans(files: StudyFiles, quality: QualitySettings | None, atlas: Atlas | None) -> Study:
    if files.bids and (files.effects or files.bold):
        raise InputError("Give --bids, or columns of the subjects table, not both.")
    listed, columns = files.subjects, _subject_columns(files)
    if files.bids and not listed and columns:
        files = files.replace(subjects=str(Path(files.bids) / "participants.tsv"))
    elif not (files.bids or listed):
        raise InputError("Name the table that lists the images with --subjects.")
    table_at = _table_reader(files)
    scans = scans_of_bids(files) if files.bids else scans_of_table(files, table_at(listed))
    atlas = atlas or (load_atlas("aal") if scans.in_mni else None)
    study = _joined(
        files, lambda path: row_per_subject(table_at(path), files.id, columns), scans.images,
        {"features": "the images"}, atlas, quality,
    )  # fmt: skip
    if files.bids and listed:
        table = table_at(listed)
        rows = match_ids(study.ids, table.ids(table.id_place(files.id)).unique(), table.name).rows
        study.leave_out_subjects(rows < 0, f"not in {table.name}")
    study.notes[:0] = scans.notes
    return study


def load_study(
    files: StudyFiles | str | Path,
    quality: QualitySettings | None = None,
    watch: Watch = None,
    voxels: bool = False,
) -> Study:
    """From `StudyFiles`, a study.toml, or a folder that has one. `watch` follows any images.

    With `voxels`, as for a voxel-wise study.toml, images are kept whole and not summarised.
    """
    if not isinstance(files, StudyFiles):
        config = read_config(files)
        files, quality = config.study, quality or config.quality
        voxels = voxels or config.method == "voxelwise"
    files = absolute(files, Path())
    atlas = load_atlas(files.atlas, files.labels) if files.atlas else None
    if files.names_scans:
        study = _load_scans(files, quality, atlas)
    else:
        study = _load(files, quality, atlas, watch, files.id, voxels)
    study.files, study.hashes = files, _hashes(files)
    return Lock.read(Path(files.test_set)).apply(study) if files.test_set else study


def _lettered(study: Study) -> pd.Index:
    table = study.alleles
    return (
        pd.Index([])
        if table is None
        else table.index[(table[["counted", "other"]] != "").any(axis=1)]
    )


def load_new_subjects(files: StudyFiles, fitted: Study, watch: Watch = None) -> Study:
    """Subjects to predict, read the way that the `fitted` study was."""
    trained = fitted.files or StudyFiles()
    confounds = pd.DataFrame() if fitted.confounds is None else fitted.confounds
    typed_id = files.id
    files = files.replace(
        id=files.id or trained.id,
        images=files.images or (None if files.features else trained.images),
        summary=trained.summary,
        zero_is_missing=trained.zero_is_missing,
        adjust=list(confounds.columns),
        categorical=[name for name, kind in confounds.dtypes.items() if kind.kind not in "fiu"],
        genotypes=files.genotypes if len(fitted.snp_names) else None,
        snps=list(fitted.snp_names),
    )
    new = _load(files, None, fitted.atlas if files.images else None, watch, typed_id)
    if len(fitted.snp_names) and (blank := int(new.without_genotypes.sum())):
        new.notes.append(f"{counted(blank, 'subject')} without genotypes: regions alone are used.")
    lettered = _lettered(new).intersection(_lettered(fitted))
    if unchecked := new.snp_names.difference(lettered, sort=False).tolist():
        new.notes.append(
            f"No allele letters to compare for {listing(unchecked, 3)}: the new genotypes must "
            "count the same alleles as the model's did."
        )
    return new
