"""What a report says beyond the result itself."""

import param

from neurolocus.inference.settings import Settings


class ReportSettings(Settings):
    title = param.String(None, label="Study name", doc="The study's name, above the question.")
    measure = param.String(
        None, label="What was measured", doc="What was measured, such as 'cortical thickness'."
    )
    prevalence = param.Number(
        None,
        bounds=(0, 1),
        inclusive_bounds=(False, False),
        label="Share who are patients",
        doc="Share of patients at which accuracy is stated; the result's own if not given.",
    )
    subject_ids = param.Boolean(
        False, label="Include subject IDs", doc="Name those left out, and the person shown."
    )
