"""RunPod's REST API, version 2. Its Python package still rents pods through the retiring GraphQL one."""

import os
import re
import time
from typing import Any

import httpx2

from personarig.errors import UserError

KEY_VARIABLE = "RUNPOD_API_KEY"
REQUEST_SECONDS, TRIES, LONGEST_WAIT = 30, 5, 60


class Refused(UserError):
    """An answer that says no."""

    def __init__(self, response: httpx2.Response) -> None:
        self.status = response.status_code
        problem = response.json() if "json" in response.headers.get("content-type", "") else {}
        self.detail = "; ".join(map(str, [problem.get("detail", "no reason"), *problem.get("errors", [])]))
        advice = {401: f" Check {KEY_VARIABLE}.", 402: " Add credit to the account, and run again."}
        super().__init__(f"RunPod answered {self.status}: {self.detail}.{advice.get(self.status, '')}")


class NoAnswer(UserError):
    """The request may or may not have been carried out."""


def key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch("[!-~]*", key):  # an HTTP library would quote it in its error
        raise UserError(f"{variable} holds a space or a character that no key has.")
    return key


class Api:
    def __init__(self, url: str) -> None:
        if not (key := key_in(KEY_VARIABLE)):
            raise UserError(f"{KEY_VARIABLE} is not set. Make a key in the settings of RunPod's console.")
        headers = {"Authorization": f"Bearer {key}", "User-Agent": "personarig"}
        self._client = httpx2.Client(base_url=url, headers=headers, timeout=REQUEST_SECONDS)

    def _call(self, method: str, path: str, **options: Any) -> Any:
        for attempt in range(1, TRIES + 1):
            wait, limited = 0.25 * 2**attempt, False
            try:
                response = self._client.request(method, path, **options)
                if response.is_success:
                    return response.json() if response.content else {}
                if not (limited := response.status_code == 429) and response.status_code < 500:
                    raise Refused(response)
                trouble = f"status {response.status_code}"
                if (asked := response.headers.get("Retry-After", "")).isdigit():
                    wait = int(asked)
            except (httpx2.TransportError, ValueError) as error:
                trouble = f"{type(error).__name__}: {error}"
            # Creation has no idempotency key, so a second try could rent a second pod.
            if attempt == TRIES or (method == "POST" and not limited):
                break
            time.sleep(min(wait, LONGEST_WAIT))
        raise NoAnswer(f"RunPod's API gave no answer ({trouble}).")

    def _unless_gone(self, method: str, path: str) -> Any:
        try:
            return self._call(method, path)
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    def create(self, body: dict[str, Any]) -> dict[str, Any]:
        return self._call("POST", "/pods", json=body)

    def pod(self, pod_id: str) -> dict[str, Any] | None:
        pod = self._unless_gone("GET", f"/pods/{pod_id}")
        return pod if pod and pod["status"] != "TERMINATED" else None

    def delete(self, pod_id: str) -> bool:
        """Whether it was still there."""
        return self._unless_gone("DELETE", f"/pods/{pod_id}") is not None

    def pods(self) -> list[dict[str, Any]]:
        pages = [self._call("GET", "/pods")]
        while (paging := pages[-1].get("pagination") or {}).get("hasNextPage"):
            pages.append(self._call("GET", "/pods", params={"cursor": paging["nextCursor"]}))
        return [pod for page in pages for pod in page["pods"] if pod["status"] != "TERMINATED"]

    def gpus(self) -> list[dict[str, Any]]:
        return self._call("GET", "/catalog/gpus")["gpus"]

    def data_center(self, volume: str) -> str:
        if not (found := self._unless_gone("GET", f"/network-volumes/{volume}")):
            raise UserError(f"runpod-volume: the account has no network volume with the id '{volume}'.")
        return found["dataCenter"]
