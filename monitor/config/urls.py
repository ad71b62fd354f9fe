"""Tells the URLs of object stores from paths, and checks them."""

import re

_USUAL_SCHEME = {"s3a": "s3", "s3n": "s3", "gcs": "gs"} | dict.fromkeys(
    ["abfs", "abfss", "wasb", "wasbs", "azure"], "az"
)


def is_url(path: str) -> bool:
    return path.startswith(("s3://", "gs://", "az://"))


def url_problem(path: str) -> str | None:
    """Says why a URL cannot be read. It gives None for a sound one, and for a local path."""
    if not (found := re.match(r"(\w+)://([^/]*)", path)):
        return None
    if not is_url(path):
        usual = _USUAL_SCHEME.get(found[1].lower())
        fix = f"write {usual}://BUCKET/KEY" if usual else "download the file, or pipe it in"
        return f"the URLs that are read begin with s3://, gs:// or az://; {fix}"
    if path != without_secrets(path):
        return "a URL takes no credentials; they come from the environment"
    if not re.fullmatch(r"[\w.$-]+", found[2]):
        return "a URL begins with the name of a bucket, which takes no wildcard"
    return None


def without_secrets(path: str) -> str:
    """Removes any password or signed query from a URL."""
    if "://" not in path:
        return path
    return re.sub(r"\?[\w-]+=.*", "", re.sub(r"://[^/@]*(:[^@]*)?@", "://", path))
