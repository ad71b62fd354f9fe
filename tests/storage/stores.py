"""Object stores on loopback: moto's S3 server, which also stands in for Google's, and an Azure."""

import json
import logging
import threading
import uuid
from email.utils import formatdate
from urllib.parse import parse_qs
from xml.sax.saxutils import escape

import httpx
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

SECRET = "bWFkZS11cC1zZWNyZXQ="


class Store:
    """Notes each request, and gives `refusal` in place of an answer to those that it matches."""

    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.requests, self.refusal, self.blobs = [], None, {}
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        self._client = httpx.Client(base_url=self.url, headers={"x-amz-acl": "public-read-write"})
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()

    @property
    def environment(self):
        """Every client has this endpoint and made-up keys, so that it looks nowhere else."""
        account = dict.fromkeys(["private_key", "private_key_id", "client_email"], "made-up")
        google = account | {"gcs_base_url": self.url, "disable_oauth": True}
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(google),
            "GOOGLE_BASE_URL": self.url,
            "AZURE_STORAGE_ENDPOINT": f"{self.url}/azure",
            "AZURE_STORAGE_ACCOUNT_NAME": "account",
            "AZURE_STORAGE_ACCOUNT_KEY": SECRET,
        }

    def new_bucket(self):
        self.requests, self.refusal, self.bucket = [], None, uuid.uuid4().hex
        self._client.put(f"/{self.bucket}").raise_for_status()

    def put(self, key, data):
        self.blobs[self.bucket, key] = data = data.encode() if isinstance(data, str) else data
        self._client.put(f"/{self.bucket}/{key}", content=data).raise_for_status()

    def delete(self, key):
        self._client.delete(f"/{self.bucket}/{key}").raise_for_status()

    def _answer(self, environ, start_response):
        self.requests.append(request := f"{environ['PATH_INFO']}?{environ['QUERY_STRING']}")
        if self.refusal and self.refusal[0] in request:
            _, status, code = self.refusal
            start_response(f"{status} No", [])
            return [f"<Error><Code>{code}</Code><Token>{SECRET}</Token></Error>".encode()]
        if request.startswith("/azure/"):
            return self._as_azure(environ, start_response)
        return self._moto(environ, start_response)

    def _as_azure(self, environ, start_response):
        """List Blobs, one blob to a page, and Get Blob, as Microsoft's reference describes them."""
        container, _, key = environ["PATH_INFO"].removeprefix("/azure/").partition("/")
        query = {name: value for name, (value,) in parse_qs(environ["QUERY_STRING"]).items()}
        body, modified = self.blobs.get((container, key)), formatdate(0, usegmt=True)
        if query.get("comp") == "list":
            names = sorted(
                name
                for of, name in self.blobs
                if of == container and name.startswith(query.get("prefix", ""))
                if name >= query.get("marker", "")
            )
            page = "".join(
                f"<Blob><Name>{escape(name)}</Name><Properties><Etag>1</Etag>"
                f"<Last-Modified>{modified}</Last-Modified><Content-Type>text</Content-Type>"
                f"<Content-Length>{len(self.blobs[container, name])}</Content-Length>"
                "</Properties></Blob>"
                for name in names[:1]
            )
            marker = f"<NextMarker>{escape(names[1])}</NextMarker>" if names[1:] else ""
            body = (
                f"<EnumerationResults><Blobs>{page}</Blobs>{marker}</EnumerationResults>".encode()
            )
        headers = {"ETag": '"1"', "Last-Modified": modified, "Content-Length": str(len(body or ""))}
        start_response("404 Not Found" if body is None else "200 OK", [*headers.items()])
        return [body or b""]
