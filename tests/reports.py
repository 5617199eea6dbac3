"""Studies for the report's tests and its benchmark."""

import numpy as np
import pandas as pd
from studies import two_groups

from neurolocus.inference import Study, fit_joint, load_atlas
from neurolocus.inference.atlas import Atlas, Volume
from neurolocus.inference.simulate import correlated_regions, linked_genotypes

HOSTILE = {
    "region": "<img src=x onerror=alert(1)>",
    "script": "</script><script>alert(2)</script>",
    "formula": "=HYPERLINK(A1)",
    "maths": "$$\\frac{a$$ {{ 1 + 1 }}",
    "snp": "=<u>rs1</u>",
    "group": '="><u>ill</u>',
    "title": "</title><u>Trial</u>",
}


def planted(shift=1.5, spread=1.0, people=120, regions=("Insula_L", "Amygdala_R"), atlas="aal"):
    """Twelve regions, of which patients differ in `regions`."""
    names = ["Insula_L", "Amygdala_R", *load_atlas("aal").regions["name"][:10]]
    rng, groups = np.random.default_rng(1), two_groups(people // 2, people // 2)
    values = pd.DataFrame(rng.standard_normal((people, len(names))), columns=names)
    ill = (groups == "patient", list(regions))
    values.loc[ill] = spread * values.loc[ill] + shift
    return Study(values, groups, atlas=atlas)


def noise_study(seed=0):
    rng = np.random.default_rng(seed)
    features, snps = correlated_regions(rng, 160, 0.2, 0.4), linked_genotypes(rng, 160, 40)
    return Study(features, two_groups(80, 80), snps, atlas="aal", simulated=True)


def hostile_result():
    """Every name is markup or a formula, and each is among the findings."""
    rng, groups = np.random.default_rng(0), two_groups(80, 80).replace("patient", HOSTILE["group"])
    regions = [HOSTILE[key] for key in ("region", "script", "formula", "maths")]
    snps = pd.DataFrame({HOSTILE["snp"]: rng.binomial(2, 0.4, 160)})
    shift = 2.0 * (groups != "control") + snps[HOSTILE["snp"]]
    values = pd.DataFrame(rng.standard_normal((160, 4)), columns=regions).add(shift, axis=0)
    atlas = load_atlas("aal")
    labels = Volume(np.where(atlas.volume.values <= 4, atlas.volume.values, 0), atlas.volume.affine)
    own = Atlas("mine", atlas.regions[:4].assign(name=regions), labels)
    return fit_joint(Study(values, groups, snps, atlas=own))
