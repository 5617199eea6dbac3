"""A screened study as netCDF data, so that a result opens without its input files."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from neurolocus.inference.atlas import Atlas, Volume, shipped_atlas
from neurolocus.inference.io.config import absolute, portable, relative
from neurolocus.inference.packed import GenotypeTable, PackedCalls, blank_bytes
from neurolocus.inference.settings import QualitySettings, StudyFiles
from neurolocus.inference.study import Exclusion, Study


def to_json(value: object, indent: int | None = None) -> str:
    def plain(item: Any) -> object:
        return item.item() if isinstance(item, np.generic) else str(item)

    return json.dumps(value, default=plain, indent=indent, ensure_ascii=False)


def texts(names: object) -> np.ndarray:
    return np.array(names, dtype=object)


def _nullable(column: pd.Series) -> list[object]:
    return [None if pd.isna(value) else value for value in column]


def input_hashes(hashes: dict[str, str], folder: Path) -> dict[str, str]:
    return {portable(path, folder): digest for path, digest in hashes.items()}


def resolved_hashes(hashes: dict[str, str], folder: Path) -> dict[str, str]:
    return {str((folder / path).resolve()): digest for path, digest in hashes.items()}


def atlas_parts(atlas: Atlas | None) -> tuple[dict[str, Any] | None, dict[str, Any]]:
    """Plain data and arrays. An atlas that ships needs only its name."""
    if not (atlas and atlas.own_volume):
        return ({"name": atlas.name} if atlas else None), {}
    regions, affine = atlas.regions.to_dict("list"), atlas.own_volume.affine.tolist()
    about = {"name": atlas.name, "regions": regions, "affine": affine}
    return about, {"atlas": (("i", "j", "k"), atlas.own_volume.values)}


def stored_atlas(about: dict[str, Any] | None, dataset: xr.Dataset) -> Atlas | None:
    if not (about and "atlas" in dataset):
        return shipped_atlas(about["name"]) if about else None
    volume = Volume(dataset["atlas"].to_numpy(), np.array(about["affine"]))
    return Atlas(about["name"], pd.DataFrame(about["regions"]), volume)


def study_dataset(study: Study, folder: Path) -> xr.Dataset:
    arrays: dict[str, Any] = {
        "features": (("subject", "region"), study.features.to_numpy()),
        "group": ("subject", study.codes),
    }
    coords = {"subject": texts(study.ids), "region": texts(study.features.columns)}
    if isinstance(study.genotypes, PackedCalls):
        arrays["calls"] = (("snp", "byte"), study.genotypes.compact().words.view(np.uint8))
    elif study.genotypes is not None:
        arrays["genotypes"] = (("subject", "snp"), study.genotypes.to_numpy())
    if study.genotypes is not None:
        coords["snp"] = texts(study.genotypes.columns)
    if study.network is not None:
        regions = study.features.columns
        arrays["network"] = (("region", "other"), study.network.loc[regions, regions].to_numpy())
    atlas, atlas_arrays = atlas_parts(study.atlas)
    arrays |= atlas_arrays
    about = {
        "levels": study.levels,
        "case": study.case,
        "simulated": study.simulated,
        "exclusions": study.exclusions,
        "notes": study.notes,
        "hashes": input_hashes(study.hashes, folder),
        "quality": study.quality.values(),
        "files": study.files and relative(study.files, folder).values(),
        "alleles": None if study.alleles is None else study.alleles.to_dict("split"),
        "confounds": None if study.confounds is None else study.confounds.to_dict("list"),
        "genes": None if study.genes is None else study.genes.to_dict("list"),
        "families": None if study.families is None else _nullable(study.families),
        "sites": None if study.sites is None else _nullable(study.sites),
        "test_openings": study.times_opened,
        "atlas": atlas,
    }
    arrays["about"] = ((), texts(to_json(about)))
    return xr.Dataset(arrays, coords)


def _stored_genotypes(dataset: xr.Dataset) -> GenotypeTable | None:
    if "calls" not in dataset:
        return dataset["genotypes"].to_pandas() if "genotypes" in dataset else None
    ids, snps, calls = dataset.indexes["subject"], dataset.indexes["snp"], dataset["calls"]
    if calls.dtype != np.uint8 or calls.shape[1] != blank_bytes(len(ids), 0).shape[1]:
        raise ValueError("its genotypes do not fit its subjects")
    return PackedCalls.from_bytes(np.require(calls.to_numpy(), requirements=("C", "W")), ids, snps)


def stored_study(dataset: xr.Dataset, folder: Path) -> Study:
    about = json.loads(dataset["about"].item())
    features = dataset["features"].to_pandas()
    ids, regions = features.index, features.columns
    atlas = stored_atlas(about["atlas"], dataset)
    study = Study(
        features,
        pd.Series(texts(about["levels"])[dataset["group"].to_numpy()], ids),
        _stored_genotypes(dataset),
        about["confounds"] and pd.DataFrame(about["confounds"], ids),
        pd.DataFrame(dataset["network"].to_numpy(), regions, regions)
        if "network" in dataset
        else None,
        case=about["case"],
        alleles=about["alleles"] and pd.DataFrame(**about["alleles"]),
        genes=about["genes"] and pd.DataFrame(about["genes"]),
        families=about.get("families") and pd.Series(about["families"], ids),
        sites=about.get("sites") and pd.Series(about["sites"], ids),
        quality=QualitySettings(**about["quality"]),
        simulated=about["simulated"],
    )
    study.atlas, study.levels, study.screened = atlas, tuple(about["levels"]), True
    study.exclusions = [Exclusion(*item) for item in about["exclusions"]]
    study.notes, study.test_openings = about["notes"], about.get("test_openings")
    study.hashes = resolved_hashes(about["hashes"], folder)
    study.files = about["files"] and absolute(StudyFiles(**about["files"]), folder)
    return study
