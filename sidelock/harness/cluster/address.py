"""A scheduler's address, checked before Dask makes of it what it can."""

import ipaddress
from urllib.parse import urlsplit

from sidelock.harness.errors import InputError, quoted


def checked_address(text: str) -> str:
    text = text.strip()
    try:
        parts = urlsplit(text if "://" in text else f"tcp://{text}")
        if parts.scheme in ("tcp", "tls") and parts.hostname and parts.port and parts.path in "/":
            return f"{parts.scheme}://{parts.netloc}"
    except ValueError:
        pass
    fix = "Give tcp://HOST:PORT or tls://HOST:PORT, as the scheduler prints it."
    raise InputError(f"{quoted(text)} is no scheduler's address", place="`scheduler`", fix=fix)


def is_exposed(address: str) -> bool:
    """Whether what is sent there may cross a network in the clear."""
    parts = urlsplit(address)
    try:
        is_loopback = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_loopback = parts.hostname == "localhost"
    return parts.scheme != "tls" and not is_loopback
