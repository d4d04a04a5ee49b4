import os

import botocore.session
import pytest

from infra.local.isolation import NotLocal, check_emulator
from tests.support.stack import Stack


def test_the_users_aws_settings_are_ignored_and_then_given_back(monkeypatch, tmp_path, listener):
    config = tmp_path / "config"
    config.write_text(f"[profile work]\nendpoint_url = {listener.url}\n")
    users = {
        "AWS_PROFILE": "work",
        "AWS_CONFIG_FILE": str(config),
        "AWS_ENDPOINT_URL_S3": listener.url,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": listener.url,
        "AWS_ACCESS_KEY_ID": "the-users-own",
    }
    for name, value in users.items():
        monkeypatch.setenv(name, value)

    with Stack():
        session = botocore.session.get_session()
        assert len(session.create_client("s3").list_buckets()["Buckets"]) == 3
        assert session.get_credentials().secret_key == "test"

    assert listener.requests == []
    assert users.items() <= os.environ.items()


def test_a_client_made_for_another_address_is_stopped(stack, listener):
    stray = botocore.session.get_session().create_client("sqs", endpoint_url=listener.url)
    with pytest.raises(NotLocal):
        stray.list_queues()
    assert listener.requests == []


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("localhost:4566", "not a URL"),
        ("http://[", "not a URL"),
        ("https://dynamodb.us-east-1.amazonaws.com", "AWS itself"),
        ("https://S3.AMAZONAWS.COM./", "AWS itself"),
    ],
)
def test_an_emulators_url_is_checked_before_any_call(url, cause):
    with pytest.raises(NotLocal, match=cause):
        check_emulator(url)
