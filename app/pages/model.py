"""The Model page: the posterior follows the sliders."""

import time
from typing import Any

import panel as pn

from neurolocus.app.components import PLAIN, Status, Text, button, column, row, time_left
from neurolocus.app.controls import Controls
from neurolocus.app.pages.frame import Frame
from neurolocus.app.pages.model_views import DetailViews, HeldOutViews, LiveViews
from neurolocus.app.state import explained
from neurolocus.inference.joint.chains import sampler_ready
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.wording import verdict
from neurolocus.inference.validation.priors import current_priors

LINKED = ("region", "snp", "threshold", "snp_threshold", "radiological")
POLL_MS = 25
REDRAW_SECONDS = 0.5  # between pictures of a fit that is still running
PATIENCE_SECONDS = 0.7  # a quicker fit shows no progress bar


class ModelPage:
    """Built for one study. Changes mark what is due, and one timer draws it."""

    def __init__(self, frame: Frame) -> None:
        self.frame, workspace, link = frame, frame.workspace, frame.link
        self.workspace, self.link, self.document = workspace, link, frame.document
        self.controls, self.status = Controls(workspace, link), Status()
        self.data = workspace.data
        self.live, self.held_out = LiveViews(link, self.data), HeldOutViews(self.data)
        self.details: DetailViews | None = None
        self.pin = button("Pin this run", on_click=lambda _: self._toggle_pin())
        self.note = Text(css_classes=["hint"])
        actions = row(self.pin, button("Save result", on_click=self._save))
        frame.fill({
            "run_actions": column(actions, self.note),
            "model_choice": self.controls.model,
            "priors": pn.Column(*self.controls.priors.values(), **PLAIN),
            "thresholds": pn.Column(*self.controls.thresholds.values(), **PLAIN),
            "status": self.status,
            **self.live.parts,
            **self.held_out.parts,
        })  # fmt: skip
        self._due = {"selection", "details", "held_out"}
        self._fresh: set[str] = set()
        self._picked = {field for field in ("region", "snp") if getattr(link, field) >= 0}
        self._posterior: object = None
        self._started = self._drawn = time.monotonic()
        self._waking = self._closed = self._following = False
        self._watcher = workspace.param.watch(
            self._on_workspace,
            ["settings", "result", "held_out", "curve", "problem", "pinned"],
            onlychanged=False,
        )
        for field in LINKED:
            link.on_change(field, self._on_link)
        self.status.param.watch(lambda _: workspace.stop(), "stops")
        for choice in (self.live.group, self.live.extent, self.live.compare):
            choice.param.watch(lambda _: self._wake("selection"), "value")
        self._describe_pin()
        self._tick()

    def show(self) -> None:
        self._wake()

    def close(self) -> None:
        self._closed = True
        self.workspace.param.unwatch(self._watcher)
        for field in LINKED:
            self.link.remove_on_change(field, self._on_link)

    def _on_workspace(self, *events: Any) -> None:
        changed, workspace = {event.name for event in events}, self.workspace
        if workspace.data.study is not self.data.study:
            return
        if "result" in changed and workspace.result is None:
            self._started = time.monotonic()
            self._fresh -= {"views", "details"}
            self.controls.describe_selection()
            self._describe_pin()  # "Saved in" was about the last run
        if "held_out" in changed and workspace.held_out is None:
            self._fresh.discard("heldOut")
        if changed & {"settings", "curve"}:
            self.controls.refresh()
        if "pinned" in changed:
            changed |= {"result", "held_out"}
            self._describe_pin()
        self._show_status()
        self._wake(*["selection", "details"] * ("result" in changed), *changed & {"held_out"})

    @property
    def _pinned_result(self) -> JointResult | None:
        pinned, settings = self.workspace.pinned, self.workspace.settings
        cuts = {"threshold": settings.threshold, "snp_threshold": settings.snp_threshold}
        return pinned and pinned.result.select(**cuts)

    def _toggle_pin(self) -> None:
        workspace = self.workspace
        workspace.pin(None if workspace.pinned else workspace.history.find(workspace.settings))

    def _describe_pin(self) -> None:
        pinned = self.workspace.pinned
        self.pin.label = "Unpin" if pinned else "Pin this run"
        priors = current_priors(self.data, pinned.settings) if pinned else {}
        values = ", ".join(f"{name} {value:.3g}" for name, value in priors.items())
        values += "; not converged" * bool(pinned and pinned.ending != "converged")
        self.note.say(f"Pinned: run {pinned.number} ({values})" if pinned else "")

    def _save(self, _: object) -> None:
        from neurolocus.app.saving import save_current  # Its writers would slow the launch.

        try:
            self.note.say(f"Saved in {save_current(self.workspace)}")
        except Exception as error:
            self.note.say(explained(error))

    def _on_link(self, attr: str, old: Any, new: Any) -> None:
        if attr in ("region", "snp") and not self._following:
            self._picked.add(attr)
        self._wake("thresholds" if "threshold" in attr else "selection", "details")

    def _wake(self, *due: str) -> None:
        self._due.update(due)
        if not self._waking:
            self._waking = True
            self.frame.after(POLL_MS, self._tick)

    def _tick(self) -> None:
        if self._closed:
            return
        workspace, self._waking = self.workspace, True
        try:
            with pn.io.hold(self.document):
                if "thresholds" in self._due:
                    self._due.discard("thresholds")
                    workspace.tune(
                        threshold=self.link.threshold, snp_threshold=self.link.snp_threshold
                    )
                overdue = time.monotonic() - self._drawn > REDRAW_SECONDS
                workspace.poll(unfinished=overdue or workspace.result is None)
                self._draw()
                self._show_status()
        finally:
            self._waking = False
        if workspace.busy or not workspace.on_screen or (self._due and workspace.result):
            self._wake()

    def _draw(self) -> None:
        workspace, result = self.workspace, self.workspace.result
        if "held_out" in self._due:
            self._due.discard("held_out")
            if workspace.held_out is not None:
                # A run can be pinned before its cross-validation ends.
                pinned = workspace.pinned and workspace.history.find(workspace.pinned.settings)
                self.held_out.show(workspace.held_out, pinned.held_out if pinned else None)
                self._fresh.add("heldOut")
        if result is None:
            return
        if "selection" in self._due:
            if result.posterior is not self._posterior:
                self._posterior, self._drawn = result.posterior, time.monotonic()
            self._follow_strongest()
            self.live.show(result, self._pinned_result)
            self.controls.describe_selection()
            self._due.discard("selection")
            self._fresh.add("views")
        # What is below the fold waits, so that a quick fit's first screen comes sooner.
        elif "details" in self._due and workspace.on_screen and (not workspace.busy or self._slow):
            if self.details is None:
                with self.frame.building():
                    self.details = DetailViews(self.link, self.data)
                    self.frame.fill(self.details.parts)
            self.details.show(result, self._pinned_result)
            self._due.discard("details")
            self._fresh.add("details")

    @property
    def _slow(self) -> bool:
        return time.monotonic() - self._started > PATIENCE_SECONDS

    def _follow_strongest(self) -> None:
        self._following = True
        for field, strongest in zip(("region", "snp"), self.workspace.strongest(), strict=True):
            if field not in self._picked:
                setattr(self.link, field, strongest)
        self._following = False

    def _show_status(self) -> None:
        workspace, progress = self.workspace, self.workspace.progress
        content: dict[str, Any]
        if workspace.problem:
            content = {"tone": "warn", "title": "Cannot fit.", "text": workspace.problem}
        elif progress and not sampler_ready() and self._slow:
            text = "This happens once after installing, and takes about 15 seconds."
            content = {"title": "Compiling the sampler…", "text": text}
        elif progress and self._slow:
            text = f"{time_left(progress)}The views show the draws so far."
            content = {"title": "Sampling…", "text": text, "done": round(progress.done, 2)}
        elif progress or "selection" in self._due:
            content = (
                self.status.content if workspace.result and not progress else {"title": "Sampling…"}
            )
        else:
            title, text = verdict(workspace.result)
            content = {
                "tone": "good" if workspace.result.converged else "warn",
                "title": title,
                "text": text,
            }
        flags = {
            name: "fresh" if name in self._fresh else "stale"
            for name in ("views", "details", "heldOut")
        }
        self.status.param.update(content=content, flags=flags)
