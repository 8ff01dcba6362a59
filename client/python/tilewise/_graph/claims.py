"""Notices when the last handle on a matrix has gone."""

import weakref
from collections.abc import Callable


class _Claim(weakref.ref[object]):
    alarm: object
    id = 0  # No matrix has it. Ctrl-C may leave a claim so.


class Claims:
    """The ids that the session must release once their owners are gone. Thread-safe.

    No Python code runs when an owner goes. A finalizer would be slower, and would swallow a Ctrl-C
    that came during it.
    """

    def __init__(self, wake: Callable[[object], None]) -> None:
        self._wake = wake
        self._open: dict[int, _Claim] = {}
        # Oldest first. Whoever has sent some deletes them here, and then calls `forget`.
        self.ended: list[_Claim] = []

    def add(self, owner: object, claim_id: int) -> None:
        claim = _Claim(owner, self.ended.append)
        claim.id = claim_id
        claim.alarm = weakref.ref(owner, self._wake)
        self._open[claim_id] = claim

    def end(self, claim_id: int) -> None:
        """Ends a claim whose owner is still there."""
        if (claim := self._open.get(claim_id)) is not None:
            self.ended.append(claim)
            self._wake(None)

    def forget(self, claim_ids: list[int]) -> None:
        for claim_id in claim_ids:
            self._open.pop(claim_id, None)
