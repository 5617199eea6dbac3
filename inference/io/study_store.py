"""A screened study as netCDF data, so that a result opens without its input files."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from neurolocus.inference.atlas import Atlas, Volume, shipped_atlas
from neurolocus.inference.io.config import absolute, portable, relative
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


def input_hashes(study: Study, folder: Path) -> dict[str, str]:
    return {portable(path, folder): digest for path, digest in study.hashes.items()}


def study_dataset(study: Study, folder: Path) -> xr.Dataset:
    arrays: dict[str, Any] = {
        "features": (("subject", "region"), study.features.to_numpy()),
        "group": ("subject", study.codes),
    }
    coords = {"subject": texts(study.ids), "region": texts(study.features.columns)}
    if study.genotypes is not None:
        arrays["genotypes"] = (("subject", "snp"), study.genotypes.to_numpy())
        coords["snp"] = texts(study.genotypes.columns)
    if study.network is not None:
        regions = study.features.columns
        arrays["network"] = (("region", "other"), study.network.loc[regions, regions].to_numpy())
    atlas = study.atlas
    if atlas and atlas.own_volume:
        arrays["atlas"] = (("i", "j", "k"), atlas.own_volume.values)
    about = {
        "levels": study.levels,
        "case": study.case,
        "simulated": study.simulated,
        "exclusions": study.exclusions,
        "notes": study.notes,
        "hashes": input_hashes(study, folder),
        "quality": study.quality.values(),
        "files": study.files and relative(study.files, folder).values(),
        "alleles": None if study.alleles is None else study.alleles.to_dict("split"),
        "confounds": None if study.confounds is None else study.confounds.to_dict("list"),
        "genes": None if study.genes is None else study.genes.to_dict("list"),
        "families": None if study.families is None else _nullable(study.families),
        "sites": None if study.sites is None else _nullable(study.sites),
        "test_openings": study.times_opened,
        "atlas": atlas and {"name": atlas.name},
    }
    if atlas and atlas.own_volume:
        regions, affine = atlas.regions.to_dict("list"), atlas.own_volume.affine.tolist()
        about["atlas"] = {"name": atlas.name, "regions": regions, "affine": affine}
    arrays["about"] = ((), texts(to_json(about)))
    return xr.Dataset(arrays, coords)


def stored_study(dataset: xr.Dataset, folder: Path) -> Study:
    about = json.loads(dataset["about"].item())
    features = dataset["features"].to_pandas()
    ids, regions = features.index, features.columns
    atlas = None
    if "atlas" in dataset:
        volume = Volume(dataset["atlas"].to_numpy(), np.array(about["atlas"]["affine"]))
        atlas = Atlas(about["atlas"]["name"], pd.DataFrame(about["atlas"]["regions"]), volume)
    elif about["atlas"]:
        atlas = shipped_atlas(about["atlas"]["name"])
    study = Study(
        features,
        pd.Series(texts(about["levels"])[dataset["group"].to_numpy()], ids),
        dataset["genotypes"].to_pandas() if "genotypes" in dataset else None,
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
    study.hashes = {str((folder / path).resolve()): text for path, text in about["hashes"].items()}
    study.files = about["files"] and absolute(StudyFiles(**about["files"]), folder)
    return study
