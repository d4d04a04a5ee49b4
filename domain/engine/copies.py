"""For a message that sends its own successor, and that no record keeps count of."""

from datetime import timedelta
from uuid import NAMESPACE_OID, uuid4, uuid5

import msgspec

from domain.engine.ports import Services

_KEPT = timedelta(days=1)


def goes_on(services: Services, step: object, *, redelivered: bool) -> bool:
    """True for one of several copies of a step. If each sent the next, they would multiply.

    A redelivery goes on too, since it may be that one.
    """
    if redelivered:
        return True
    group, mine = f"step-{uuid5(NAMESPACE_OID, msgspec.json.encode(step).decode())}", str(uuid4())
    expires = services.clock.now() + _KEPT
    return services.state.change(group, "taker", str, lambda first: first or mine, expires) == mine
