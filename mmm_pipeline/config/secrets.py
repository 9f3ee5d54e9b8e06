"""Passwords, tokens and the webhook's address: finding them in addresses, and keeping them out of text.

A library gets an address without its login where it allows that, and otherwise with the login encoded, so that
it never takes a part of a password for a host. What libraries and servers say goes through `redact`.
"""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, unquote, urlsplit

HIDDEN = "***"
WEBHOOK = "MMM_WEBHOOK"

_SECRET_NAME = re.compile(r"PASSWORD|SECRET|TOKEN(_|$)")
_SECRET_PARAMETER = re.compile(
    r"(?i)[?&]\w*(?:password|passphrase|pwd|secret|token|private_key|credentials_(?:base64|info))=([^&\s]+)"
)
# The login ends at the last @ before the query, since people paste passwords that hold / @ # or ?.
_QUERY = re.compile(r"/[\w.-]*\?\w+=")
_LOGIN = re.compile(r"(?P<scheme>[\w+]+://)(?P<user>[^/:]*)(?::(?P<password>.*))?@", re.DOTALL)
_ADDRESS_LIKE = re.compile(
    r"""(?i)(?<![^\s"])[^\s"]*(?:https?:?/|://|webhook[:=][^\s"]|\.[a-z]{2,}[:\d]*/)[^\s"]*"""
)
# Hiding every "abc" would garble a log, and give the password away by doing so.
_SHORTEST = 4


@dataclass(frozen=True)
class Address:
    """A URL with its login set apart and decoded."""

    bare: str
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        url = url.strip()
        query = _QUERY.search(url)
        if (login := _LOGIN.match(url[: query.start()] if query else url)) is None:
            return cls(url)
        bare = login["scheme"] + url[login.end() :]
        return cls(bare, unquote(login["user"]), unquote(login["password"] or ""))

    @property
    def names_a_server(self) -> bool:
        """False where a URL was cut short inside its password, which would then be taken for a host or a port."""
        try:
            parts = urlsplit(self.bare)
            return bool(parts.hostname) and parts.port != 0 and "#" not in self.bare
        except ValueError:
            return False

    @property
    def with_login(self) -> str:
        """Percent-encoded, as every library reads it."""
        login = quote(self.user, safe="") + (f":{quote(self.password, safe='')}" if self.password else "")
        return self.bare.replace("://", f"://{login}@", 1) if login else self.bare


def without_login(url: str) -> str:
    return _SECRET_PARAMETER.sub("", Address.parse(url).bare)


def redact(text: str) -> str:
    """Return the text without the secrets of this process's environment, or the login of any URL."""
    for secret in sorted(set(_secrets()), key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, HIDDEN)
    return re.sub(r"(?<=://)[^/\s]+@", f"{HIDDEN}@", text)


def hide_addresses(text: str) -> str:
    """Return the text without any word that could be a webhook's address, however it was mistyped."""
    return _ADDRESS_LIKE.sub(HIDDEN, text)


def _secrets() -> Iterator[str]:
    """Each secret as it was typed, and as a library or a server might repeat it."""
    for name, typed in os.environ.items():
        value = typed.strip()
        if name == WEBHOOK or _SECRET_NAME.search(name):
            yield value
        if "://" in value:
            address = Address.parse(value)
            for password in (address.password, *map(unquote, _SECRET_PARAMETER.findall(value))):
                yield from (password, quote(password, safe="", errors="replace"))
            if address.password:
                yield _basic(address.user, address.password)
    if password := os.environ.get("MLFLOW_TRACKING_PASSWORD", ""):
        yield _basic(os.environ.get("MLFLOW_TRACKING_USERNAME", ""), password)


def _basic(user: str, password: str) -> str:
    """The login as HTTP's Authorization header has it."""
    return b64encode(os.fsencode(f"{user}:{password}")).decode()
