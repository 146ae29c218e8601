"""Talking to a running service over HTTP, as the commands do."""

import time
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import SecretStr

from service.settings import is_loopback

PATIENCE_SECONDS = 60


class Client:
    def __init__(self, url: str, token: SecretStr | None = None) -> None:
        self._url = url if "://" in url else f"http://{url}"
        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        try:
            is_remote = not is_loopback(httpx.URL(self._url).host)
        except httpx.InvalidURL:
            raise ValueError(f"{url!r} is not a URL such as http://127.0.0.1:8000") from None
        # A proxy named in the environment cannot reach this machine, and would see the token.
        self._http = httpx.Client(
            base_url=self._url, headers=headers, timeout=120, trust_env=is_remote
        )
        self._has_answered = False

    def call(self, method: str, path: str, **request: Any) -> Any:
        """The reply's JSON. A service that restarts, or whose store is down, is waited for."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                response = self._http.request(method, path, **request)
                self._has_answered = True
                if response.status_code not in (502, 503, 504) or time.monotonic() > deadline:
                    break
            except httpx.TransportError as error:
                if not self._has_answered or time.monotonic() > deadline:
                    raise OSError(f"cannot reach the service at {self._url}: {error}") from None
            time.sleep(1)
        if not response.is_success:
            raise ValueError(f"the service answered {response.status_code}: {_detail(response)}")
        try:
            return response.json()
        except ValueError:
            raise ValueError(f"what answers at {self._url} is not Roadcast") from None

    def call_segment(self, method: str, segment_id: str, action: str = "", **request: Any) -> Any:
        # Dots are escaped too, or the ids "." and ".." would be taken for folders.
        escaped = quote(segment_id, safe="").replace(".", "%2E")
        return self.call(method, f"/segments/{escaped}{action}", **request)


def _detail(response: httpx.Response) -> str:
    try:
        detail = response.json()["detail"]
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase
    if isinstance(detail, list):
        return "; ".join(f"{'.'.join(map(str, f['loc'][1:]))}: {f['msg']}" for f in detail[:3])
    return str(detail)
