"""Posting one alert. No message here shows the address, which is the webhook's password."""

import json
from urllib.parse import urljoin, urlsplit

import requests

from ..deadline import within
from .message import Alert, payload

TIMEOUT_SECONDS = 10
_MOST_REDIRECTS = 3
# 302 and 303 are left out: they lead to a login or an error page, which would answer 200.
_MOVED = (301, 307, 308)


class Unreachable(Exception):
    """The receiver gave no answer."""


class Refused(Exception):
    """The receiver answered, and did not take the alert."""


def post(url: str, alert: Alert, key: str) -> None:
    """Return once the receiver has taken it. `key` is the same in every attempt at one alert."""
    try:
        within(TIMEOUT_SECONDS, lambda: _post(url, alert, key))
    except (TimeoutError, requests.Timeout):
        raise Unreachable(f"it gave no answer in {TIMEOUT_SECONDS} s") from None
    except requests.exceptions.SSLError:
        raise Unreachable("its certificate is not trusted") from None
    except ValueError:
        raise Unreachable("its address is not a valid URL") from None
    except OSError:
        raise Unreachable("it cannot be reached") from None


def _post(url: str, alert: Alert, key: str) -> None:
    body = json.dumps(payload(alert, url), ensure_ascii=False).encode()
    headers = {"Content-Type": "application/json; charset=UTF-8", "Idempotency-Key": key}
    for _ in range(_MOST_REDIRECTS + 1):
        # requests would follow a 301 with a GET, and so drop the alert.
        with requests.post(
            url, body, headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True
        ) as response:
            status, target = response.status_code, urljoin(url, response.headers.get("Location", ""))
        if 200 <= status < 300:
            return
        if status not in _MOVED or not _same_receiver(url, target):
            break
        url = target
    raise Refused(f"it answered {status}" + (", a redirect: use its new address" if status < 400 else ""))


def _same_receiver(url: str, target: str) -> bool:
    old, new = urlsplit(url), urlsplit(target)
    return url != target and new.hostname == old.hostname and new.scheme in (old.scheme, "https")
