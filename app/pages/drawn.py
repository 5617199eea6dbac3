"""What each of a page's views last showed, so that none is drawn twice."""


class Drawn:
    def __init__(self) -> None:
        self._keys: dict[str, tuple[object, ...]] = {}

    def changed(self, view: str, *key: object) -> bool:
        before, self._keys[view] = self._keys.get(view), key
        return before != key
