"""The inbox in S3. S3 does the copying, so no byte passes through the function."""

from contextlib import suppress
from typing import Any

from domain.errors import Conflict
from domain.model.content import Segment
from domain.ports import Parallel
from domain.services.uploads.ports import Dropped
from infra import aws
from infra.content import object_key
from infra.multipart import while_unchanged
from infra.tables import aws_errors

PREFIX = "inbox/"
COPY_BYTES = 256 * 1024 * 1024
_UNTYPED = (None, "", "binary/octet-stream")


class S3Inbox:
    def __init__(self, bucket: str, parallel: Parallel) -> None:
        self._bucket = bucket
        self._parallel = parallel

    def look(self, path: str) -> Dropped | None:
        with suppress(Conflict), while_unchanged():
            head = aws.client("s3").head_object(Bucket=self._bucket, Key=PREFIX + path)
            media_type = head.get("ContentType")
            return Dropped(
                path=path,
                tag=head["ETag"],
                written=head["LastModified"],
                size=head["ContentLength"],
                media_type="application/octet-stream" if media_type in _UNTYPED else media_type,
                metadata=head["Metadata"],
            )
        return None

    def copy_to_content(self, dropped: Dropped, segment: Segment) -> None:
        self._copy(dropped, object_key(segment))

    def copy_to_refused(self, dropped: Dropped, place: str) -> None:
        described = {"ContentType": dropped.media_type, "Metadata": dropped.metadata}
        self._copy(dropped, f"refused/{place}", **described)

    @aws_errors()
    def explain(self, place: str, reason: bytes) -> None:
        aws.client("s3").put_object(
            Bucket=self._bucket, Key=f"refused/{place}", Body=reason, ContentType="application/json"
        )

    def remove(self, dropped: Dropped) -> None:
        # The sender may have put another object at this key, which has an event of its own.
        with suppress(Conflict), while_unchanged():
            aws.client("s3").delete_object(
                Bucket=self._bucket, Key=PREFIX + dropped.path, IfMatch=dropped.tag
            )

    @while_unchanged()
    def _copy(self, dropped: Dropped, key: str, **described: Any) -> None:
        s3, target = aws.patient_s3(), {"Bucket": self._bucket, "Key": key}
        source = {
            "CopySource": {"Bucket": self._bucket, "Key": PREFIX + dropped.path},
            "CopySourceIfMatch": dropped.tag,
        }
        if dropped.size <= COPY_BYTES:
            # To bring tags or annotations along would need rights that the function lacks.
            afresh = {"MetadataDirective": "REPLACE", "TaggingDirective": "REPLACE"}
            afresh["AnnotationDirective"] = "EXCLUDE"
            s3.copy_object(**target, **source, **afresh, **described)
            return
        # The bucket's lifecycle rule removes the parts of a copy that fails.
        target["UploadId"] = s3.create_multipart_upload(**target, **described)["UploadId"]

        def copy_part(start: int) -> dict[str, Any]:
            number, last = start // COPY_BYTES + 1, min(start + COPY_BYTES, dropped.size) - 1
            reply = s3.upload_part_copy(
                **target, **source, PartNumber=number, CopySourceRange=f"bytes={start}-{last}"
            )
            return {"PartNumber": number, "ETag": reply["CopyPartResult"]["ETag"]}

        parts = self._parallel(copy_part, range(0, dropped.size, COPY_BYTES))
        s3.complete_multipart_upload(**target, MultipartUpload={"Parts": parts})
