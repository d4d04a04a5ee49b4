from string import punctuation
from urllib.parse import quote

from pydantic import Field

from domain.actions.context import Context
from domain.actions.egress import Egress, HeaderName, undelivered
from domain.actions.paths import BUCKET, climbs, contained
from domain.errors import Refused
from domain.model.content import Content
from domain.model.results import Egressed, Result


class S3Egress(Egress):
    """Writes the first content to an S3 object, which appears whole or not at all.

    A repeat writes the same key again. The object's metadata has `did` and `idempotency-key`.
    The stack's own buckets are refused. A failure is the error `Unable to write to S3`.
    """

    type_name = "deltafiles.action.egress.S3Egress"

    bucket: str = Field(
        pattern=BUCKET,
        description="A bucket that the action function's role may write to.",
    )
    key_prefix: str = Field("", description="Put before the key, such as `delivered/`.")
    key: str | None = Field(
        None,
        min_length=1,
        description="By default, `<did>/<the content's name>`, in which a part `..` becomes `__`. "
        "Such a part in a key that you give is an error.",
    )
    object_metadata: dict[HeaderName, str] = Field(
        {}, description="More metadata. `%` and what is not printable ASCII are percent-encoded."
    )

    def send(self, context: Context, content: Content) -> Result:
        invocation = context.invocation
        name = contained(content.name or invocation.name or "content")
        key = self.key_prefix + (self.key or f"{invocation.did}/{name}")
        metadata = {"did": invocation.did, "idempotency-key": invocation.idempotency_key}
        try:
            if climbs(key):
                raise Refused(f"The key {key} has a part `..`, which would leave its prefix")
            context.tools.buckets.put(
                self.bucket,
                key,
                context.read(content),
                _ascii(content.media_type),
                {name: _ascii(value) for name, value in (metadata | self.object_metadata).items()},
            )
        except Refused as error:
            return undelivered(context, "Unable to write to S3", error)
        return Egressed()


def _ascii(value: str) -> str:
    return quote(value, safe=" " + punctuation.replace("%", ""))
