"""The Present page: the clinician's view of a result, and its exports."""

from neurolocus.app.components import Status
from neurolocus.app.pages.frame import Frame
from neurolocus.inference.joint.wording import findings, verdict


class PresentPage:
    def __init__(self, frame: Frame) -> None:
        self.workspace, self.status = frame.workspace, Status()
        frame.fill({"present_status": self.status})

    def show(self) -> None:
        if result := self.workspace.result:
            self.status.say("", verdict(result)[0], findings(result))

    def close(self) -> None:
        """It runs nothing."""
