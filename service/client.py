"""Talking to a running service over HTTP, as the commands do."""

import time
from typing import Any

import httpx

PATIENCE_SECONDS = 60


class Client:
    def __init__(self, url: str, token: str | None = None) -> None:
        self._url = url if "://" in url else f"http://{url}"
        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        self._http = httpx.Client(base_url=self._url, headers=headers, timeout=120)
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
            except (httpx.TransportError, httpx.InvalidURL) as error:
                if not self._has_answered or time.monotonic() > deadline:
                    raise OSError(f"cannot reach the service at {self._url}: {error}") from None
            time.sleep(1)
        if not response.is_success:
            raise ValueError(f"the service answered {response.status_code}: {_detail(response)}")
        return response.json()


def _detail(response: httpx.Response) -> str:
    try:
        detail = response.json()["detail"]
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase
    if isinstance(detail, list):
        return "; ".join(f"{'.'.join(map(str, f['loc'][1:]))}: {f['msg']}" for f in detail)
    return str(detail)
