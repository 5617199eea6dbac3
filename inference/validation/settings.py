"""How a result is validated."""

import param

from neurolocus.inference.settings import Settings


class ValidationSettings(Settings):
    folds = param.Integer(5, bounds=(2, 100), label="Folds", doc="Folds of the cross-validation.")
    repeats = param.Integer(
        1, bounds=(1, 100), label="Repeats", doc="Times to repeat it, with new folds."
    )
    leave_site_out = param.Boolean(
        False, label="Leave one site out", doc="Make each site a fold, in place of random folds."
    )
    permutations = param.Integer(
        0,
        bounds=(0, 100_000),
        label="Permutations",
        doc="Refits with shuffled labels, and as many with genotypes shuffled within groups.",
    )
    suggest = param.Boolean(
        False, label="Suggest settings", doc="Choose e, f, h and w by nested cross-validation."
    )
