"""Counts the files that a family's loops have made, in the state table."""

from datetime import datetime, timedelta

from pynamodb.attributes import NumberAttribute, TTLAttribute

from domain.errors import Conflict
from domain.rules.loops import Claim
from infra.tables import StateItem, aws_errors

_KEPT = timedelta(days=30)


class AllowanceItem(StateItem):
    used = NumberAttribute()
    expires = TTLAttribute()


@aws_errors()
def grant(claim: Claim, now: datetime) -> bool:
    """Count first and then leave a receipt, so that a fault between the two counts too many.

    A transaction would be exact, but the children of one split would all collide in it.
    """
    used, expires = AllowanceItem.used, AllowanceItem.expires
    receipt = AllowanceItem(f"loop#{claim.id}", "receipt", used=claim.files, expires=now + _KEPT)
    if claim.files > claim.limit:
        return False
    if _exists(receipt):
        return True
    try:
        # Many split at once, so the test and the charge are one update.
        with aws_errors():
            AllowanceItem(f"loop#{claim.allowance}", "allowance").update(
                [used.add(claim.files), expires.set(now + _KEPT)],
                used.does_not_exist() | (used <= claim.limit - claim.files),
            )
    except Conflict:
        return False
    receipt.save()
    return True


def _exists(receipt: AllowanceItem) -> bool:
    try:
        return AllowanceItem.get(receipt.pk, receipt.sk, consistent_read=True).used >= receipt.used
    except AllowanceItem.DoesNotExist:
        return False
