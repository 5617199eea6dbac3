"""Time the voxel-wise analysis at its paper's size, and measure the sampler's error."""

import resource

import numpy as np
import pandas as pd
from timing import report, seconds

from neurolocus.inference import Study, VoxelwiseSettings, fit_voxelwise
from neurolocus.inference.atlas import Atlas, Volume
from neurolocus.inference.simulate import linked_genotypes
from neurolocus.inference.voxelwise.simulate import simulate_maps, smooth_noise


def papers_size(people: int = 100, voxels: int = 138_667, regions: int = 48) -> Study:
    """Regions are slabs of a block. Of 24 covariates, 21 are SNPs linked in threes."""
    rng, shape = np.random.default_rng(0), (145, 31, 31)
    labels = np.zeros(np.prod(shape), np.uint8)
    labels[:voxels] = 1 + np.arange(voxels) * regions // voxels
    numbers = np.arange(1, regions + 1)
    table = pd.DataFrame({"index": numbers, "name": numbers.astype(str), "x": 0, "y": 0, "z": 0})
    atlas = Atlas("slabs", table, Volume(labels.reshape(shape), np.eye(4)))
    snps = linked_genotypes(rng, people, 21, linkage=0.7)
    images = [
        Volume(smooth_noise(rng, shape, 1.5) + 0.3 * count * (atlas.volume.values == 5), np.eye(4))
        for count in snps["sim004"]
    ]
    covariates = pd.DataFrame(rng.standard_normal((people, 3)), columns=list("abc"))
    return Study(images=pd.Series(images), genotypes=snps, covariates=covariates, atlas=atlas)


def main() -> None:
    demo, study, results = simulate_maps().study, papers_size(), []
    fit_voxelwise(demo)
    report("Voxel-wise, demo", seconds(lambda: fit_voxelwise(demo), 3))
    name = "48 regions, 138,667 voxels, 24 covariates, 100 people"
    report(name, seconds(lambda: results.append(fit_voxelwise(study)), 3), 10)
    print(f"  peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB of 2")
    exact = VoxelwiseSettings(exact=True)
    report(
        "The same, enumerated", seconds(lambda: results.append(fit_voxelwise(study, exact)), 1), 45
    )
    error = results[0].regions["pip"] - results[-1].regions["pip"]
    print(f"  {results[0].components['components'].sum():,} responses; the sampler's error in pip")
    rms, worst = np.sqrt(np.mean(error**2)), error.abs().max()
    print(f"  is {rms:.4f} RMS (target 0.005), and {worst:.3f} at worst")


if __name__ == "__main__":
    main()
