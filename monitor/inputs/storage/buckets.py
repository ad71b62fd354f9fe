"""Lists and downloads the objects of S3, Google Cloud Storage and Azure, through obstore."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from importlib.util import find_spec
from typing import IO, Any

from monitor.errors import MonitorError
from monitor.inputs.partitions import partition_of
from monitor.inputs.storage.stored_file import StoredFile
from monitor.text import printable

PAGE = 1000  # objects in one answer of S3 and Google; Azure gives more

# The library's own would hide an outage for three minutes. A followed source tries again anyway.
_RETRIES = {"max_retries": 4, "retry_timeout": timedelta(seconds=15)}
_CREDENTIALS_ASKED_EVERY = timedelta(minutes=6)  # botocore renews them 10 to 15 before they end
_ENDPOINTS = {
    "s3": ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"],
    "gs": ["GOOGLE_BASE_URL"],
    "az": ["AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"],
}
_CREDENTIALS = {
    "s3": "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or the machine's role",
    "gs": "GOOGLE_APPLICATION_CREDENTIALS, gcloud's default login, or the machine's account",
    "az": "AZURE_STORAGE_ACCOUNT_NAME with its key, a SAS token, or the machine's identity",
}


class Unreachable(MonitorError):
    """The store gives no answer, or refuses. The same request may succeed later."""


class Gone(MonitorError):
    """A file has been deleted or replaced since it was listed."""


def objects_under(folder: str, after: str | None = None) -> Iterator[StoredFile]:
    """Lists the objects at any depth, and only those whose URL sorts after `after`."""
    bucket, key = _split(folder)
    with _explained(bucket):
        offset = after and _split(after)[1]
        for page in _store(bucket).list(key or None, offset=offset, chunk_size=PAGE):
            yield from filter(None, (_file(f"{bucket}/{found['path']}", found) for found in page))


def object_at(url: str) -> StoredFile | None:
    bucket, key = _split(url)
    try:
        with _explained(bucket):
            return _file(url, _store(bucket).head(key))
    except Gone:
        return None


def _file(url: str, found: Any) -> StoredFile | None:
    """An empty object may stand for a folder, and is no file."""
    modified, e_tag = found["last_modified"].timestamp(), found["e_tag"] or ""
    return StoredFile(url, partition_of(url), modified, e_tag) if found["size"] else None


def download(file: StoredFile, target: IO[bytes]) -> None:
    bucket, key = _split(file.path)
    with _explained(bucket):
        answer = _store(bucket).get(key)
        if file.e_tag and file.e_tag.strip('"') != (answer.meta["e_tag"] or "").strip('"'):
            raise Gone("it was replaced while it was being read")
        target.writelines(answer.stream(1 << 20))


def _split(url: str) -> tuple[str, str]:
    """The URL of the bucket, and the key."""
    scheme, _, bucket, *key = url.split("/", 3)
    return f"{scheme}//{bucket}", "".join(key).strip("/")


def client_settings(url: str) -> dict[str, str]:
    """Gives what the libraries do not find themselves: AWS's config file, and plain HTTP."""
    if not (find_spec("obstore") and find_spec("botocore")):
        raise MonitorError("to read an object store, install the monitor with its `cloud` extra")
    endpoint = next(filter(None, map(os.getenv, _ENDPOINTS[url[:2]])), "")
    settings = {}
    if url.startswith("s3:"):
        import botocore.session

        with _explained(_split(url)[0]):
            profile = botocore.session.Session().get_scoped_config()
        region = os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION") or profile.get("region")
        settings = {
            "endpoint": (endpoint := endpoint or profile.get("endpoint_url", "")),
            "region": region,
        }
    settings["allow_http"] = "true" * endpoint.startswith("http://")
    return {key: value for key, value in settings.items() if value}


@cache
def _store(bucket: str) -> Any:
    settings = client_settings(bucket)
    from obstore.store import from_url

    client = {"timeout": "1h", "read_timeout": "30s"}  # the default cuts a download off after 30 s
    client |= {"allow_http": settings.pop("allow_http")} if "allow_http" in settings else {}
    options: dict[str, Any] = {"config": settings, "client_options": client}
    if bucket.startswith("s3:") and os.getenv("AWS_SKIP_SIGNATURE", "").lower() != "true":
        import botocore.session

        # obstore alone knows no profile, single sign-on or credential process.
        if (found := botocore.session.Session().get_credentials()) is None:
            raise Unreachable(f"there are no credentials; they come from {_CREDENTIALS['s3']}")
        options["credential_provider"] = partial(_aws_credentials, found)
    return from_url(bucket, **options, retry_config=_RETRIES)  # type: ignore[call-overload]


def _aws_credentials(credentials: Any) -> dict[str, Any]:
    key, secret, token, *_ = credentials.get_frozen_credentials()
    until = datetime.now(UTC) + _CREDENTIALS_ASKED_EVERY
    return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": until}


@contextmanager
def _explained(bucket: str) -> Iterator[None]:
    try:
        yield
    except MonitorError:
        raise
    except Exception as error:  # of obstore, or of whatever gives botocore its credentials
        if getattr(error, "errno", None):  # of the local disk
            raise
        raise explanation(error, bucket) from None


def explanation(error: Exception, url: str) -> MonitorError:
    """Explains an error without the library's text, which may quote secrets."""
    text, bucket = str(error), _split(url)[0]
    code = next(iter(re.findall(r"<Code>(\w{1,60})</Code>", text)), "")
    status = next(iter(re.findall(r"status code: (\d{3})", text)), "")
    said = f" ({' '.join(filter(None, [status, code]))})" * bool(status or code)
    if code in ("NoSuchBucket", "ContainerNotFound"):
        return Unreachable(f"there is no bucket {printable(bucket)}")
    if status == "404" or isinstance(error, FileNotFoundError):
        return Gone("there is no such object")
    if "edirect" in text or code in ("AuthorizationHeaderMalformed", "IllegalLocationConstraint"):
        return Unreachable("the bucket is in another region; set AWS_REGION")
    if status in ("401", "403") or code in ("ExpiredToken", "InvalidToken"):
        places = _CREDENTIALS[bucket[:2]]
        return Unreachable(f"the credentials are refused{said}; they come from {places}")
    if status:
        return Unreachable(f"the store answers with an error{said}")
    if re.search(r"(?i)credential|token|account|profile|private.key", text.partition("://")[0]):
        places = _CREDENTIALS[bucket[:2]]
        return Unreachable(f"no usable credentials are found; they come from {places}")
    if (
        type(error).__name__ == "InvalidPathError"
        or "illegal character" in text
        or "empty path" in text
    ):
        return Unreachable("a key has `//`, `..` or a control character; name a narrower prefix")
    return Unreachable("the store does not answer; check the network and the endpoint")
