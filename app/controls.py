"""The joint model's sliders, made from its settings, and what each says about itself."""

from typing import Any

from neurolocus.app.components import Slider, select
from neurolocus.app.state import Workspace
from neurolocus.inference.errors import counted
from neurolocus.inference.joint.model import MOST_EXPECTED_SNPS
from neurolocus.inference.joint.prior import GRID
from neurolocus.inference.joint.settings import PRESETS, JointSettings
from neurolocus.viewers.link import Link

_USUAL_SCALE = {name: JointSettings.param[name].default for name in ("transform", "a", "b")}
MODELS: dict[str, dict[str, Any]] = {
    "Robust (recommended)": {"model": "robust", **_USUAL_SCALE},
    "Published": {"model": "published", **_USUAL_SCALE},
    "Paper's simulation settings": PRESETS["paper-simulation"],
    "Paper's study settings": PRESETS["paper-study"],
}
AS_OPENED = "As opened"


def _slider(name: str, **more: Any) -> Slider:
    setting = JointSettings.param[name]
    start, end = setting.get_soft_bounds()
    step = {"step": setting.step} if setting.step else {"log": True}
    return Slider(title=setting.label, help=setting.doc, start=start, end=end, **step | more)


def _about(number: float) -> str:
    return (
        f"{number:.0f}" if number >= 2.5 else f"{number:.1g}" if number < 0.1 else f"{number:.1f}"
    )


class Controls:
    def __init__(self, workspace: Workspace, link: Link) -> None:
        self.workspace, self._syncing = workspace, False
        self.priors = {name: _slider(name, symbol=name) for name in "efhw"}
        self.thresholds = {
            name: _slider(name, follows=name, css_classes=["compact"])
            for name in ("threshold", "snp_threshold")
        }
        settings = workspace.settings
        as_opened = {name: getattr(settings, name) for name in PRESETS["paper-study"]}
        self.models = MODELS | {AS_OPENED: as_opened}
        self.model = select(
            "Model", list(self.models), value=self._model_name(), css_classes=["bare"]
        )
        self.model.param.watch(lambda event: self._tune(**self.models[event.new]), "value")
        for name, slider in self.priors.items():
            slider.param.watch(lambda event, name=name: self._tune(**{name: event.new}), "value")
        for name, slider in self.thresholds.items():
            slider.value = getattr(settings, name)
            setattr(link, name, slider.value)
        self.refresh()

    def _model_name(self, chosen: str = "") -> str:
        values = self.workspace.settings.values()
        scale = ("model", *_USUAL_SCALE)
        fits = [n for n, model in self.models.items() if all(model[s] == values[s] for s in scale)]
        exact = [n for n in fits if self.models[n].items() <= values.items()]
        # Two presets share a scale, so a slider must not turn one's name into the other's.
        return exact[0] if exact else chosen if chosen in fits else fits[0]

    def _tune(self, **changes: Any) -> None:
        if not self._syncing:
            self.workspace.tune(**changes | ({"w_beta": None} if changes.get("w") else {}))

    def refresh(self) -> None:
        """Bring positions and hints in line with the settings."""
        settings, snps = self.workspace.settings, len(self.workspace.data.snp_names)
        e, f, h, w = self.priors.values()
        values = {"e": settings.e, "f": settings.f, "h": settings.h, "w": settings.common_w(snps)}
        self._syncing = True
        try:
            w.param.update(
                start=min(0.001, 0.1 / max(snps, 1)),
                end=min(0.5, 0.95 * MOST_EXPECTED_SNPS / max(snps, 1)),
            )
            for name, slider in self.priors.items():
                value = values[name]
                slider.param.update(
                    value=value, start=min(slider.start, value), end=max(slider.end, value)
                )
            self.model.value = self._model_name(self.model.value)
        finally:
            self._syncing = False
        h.disabled = w.disabled = self.thresholds["snp_threshold"].disabled = not snps
        if snps:
            h.hint = f"Expects an allele to shift a region by about {settings.h**0.5:.2g} SD."
            share = f"{_about(values['w'] * snps)} of {counted(snps, 'SNP')}"
            w.hint = f"Expects about {share} to act in each group."
        else:
            h.hint = w.hint = self.thresholds["snp_threshold"].hint = "Needs genotypes."
        self._describe_regions(e, f)

    def _describe_regions(self, e: Slider, f: Slider) -> None:
        curve, data = self.workspace.curve, self.workspace.data
        f.disabled = data.network is None
        if f.disabled:
            f.hint = "Has no effect without an atlas or a network."
        if curve is None:
            e.hint = "Working out what this expects…"
            return
        least = "at least" if f.value > GRID[-1] else "about"
        regions = counted(len(data.short_names), "region")
        share = f"{_about(curve.expected(f.value))} of {regions}"
        e.hint = f"Expects {least} {share} to differ between the groups."
        if f.disabled:
            return
        f.mark = curve.transition
        if f.mark is None:
            f.hint = f"No phase transition up to f = {GRID[-1]:g}."
        elif f.value < f.mark:
            f.hint = f"Phase transition near {f.mark:.2g}: beyond it, whole clusters are expected."
        else:
            f.hint = f"Past the phase transition at {f.mark:.2g}: the prior favours whole clusters."

    def describe_selection(self) -> None:
        result = self.workspace.result
        regions, snps = self.thresholds.values()
        if result is None:
            regions.hint, snps.hint = "", snps.hint * snps.disabled
            return
        chosen = {
            "regions": (regions, len(result.selected_regions)),
            "snps": (snps, int((result.snp_pip > result.snp_cutoff).any(axis=0).sum())),
        }
        for kind, (slider, count) in chosen.items():
            if not slider.disabled:
                rate = f"{result.fdr[kind]:.0%}" if result.fdr[kind] >= 0.01 else "under 1%"
                slider.hint = (
                    f"{count} selected; expect {rate} to be false." if count else "None selected."
                )
        count = chosen["snps"][1]
        if not snps.disabled and (leads := int(result.acting.any(axis=0).sum()) - count):
            alone = f"{count} selected ({result.fdr['snps']:.0%} false)" if count else "None alone"
            snps.hint = f"{alone}; {leads} by block."
