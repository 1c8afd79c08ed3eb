"""Sends a study's outbox through Apprise. A receiver's URL is a secret, and is never shown."""

import hashlib
import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from ifonly.errors import IfonlyError, require
from ifonly.fleet.store.outbox import Outbox

_TRIES, _PAUSE = 3, 0.2  # for each message, with seconds in between
_GIVE_UP = 2  # messages that fail in a row, after which a receiver counts as down


class Receiver:
    """One Apprise URL. `name` is how people are told which it is."""

    def __init__(self, url: str, place: int) -> None:
        apprise = require("apprise", "notify", "Sending messages")
        scheme = re.match(r"[a-zA-Z0-9+]{1,20}://", url)
        self.name = f"receiver {place}" + (f" ({scheme[0]})" if scheme else "")
        self._url, self._client = url, apprise.Apprise()
        with _unlogged():
            known = self._client.add(url) and len(self._client) == 1
        if not known:
            raise IfonlyError(
                f"Apprise cannot use the URL of {self.name}. Give one such as "
                "mailtos://user:password@example.com or slack://a/b/c. For a webhook of your own, "
                "write jsons:// in place of https://, or json:// in place of http://."
            )
        self.tag = cache(self._tag)

    def _tag(self, salt: str) -> str:
        """Tells receivers apart, and is too short to confirm a guess at a password."""
        return hashlib.pbkdf2_hmac("sha256", self._url.encode(), salt.encode(), 10_000, 3).hex()

    def send(self, title: str, body: str) -> bool:
        for attempt in range(_TRIES):
            time.sleep(attempt * _PAUSE)
            with _unlogged():
                if self._client.notify(body, title, "warning", body_format="text"):
                    return True
        return False


def deliver(outbox: Outbox, receivers: Sequence[Receiver], down: set[Receiver]) -> int:
    """Send what waits to all but those that are `down`, and give the number of messages finished.

    A crash between sending and noting it repeats that message, with the same id.
    """
    salt, finished = outbox.settings().identity, 0
    failures = dict.fromkeys(receivers, 0)
    for message in outbox.unsent() if receivers else ():
        waiting: list[Any] = [r for r in receivers if r.tag(salt) not in message["reached"].split()]
        for receiver in [r for r in waiting if r not in down]:
            if receiver.send(message["title"], message["body"]):
                outbox.note_reached(message["id"], receiver.tag(salt))
                failures[receiver] = 0
                waiting.remove(receiver)
                continue
            outbox.note_failure(message["id"])
            failures[receiver] += 1
            if failures[receiver] >= _GIVE_UP:
                down.add(receiver)
        if not waiting:
            outbox.note_sent(message["id"])
            finished += 1
    down.update(receiver for receiver, count in failures.items() if count)
    return finished


@contextmanager
def _unlogged() -> Iterator[None]:
    """Apprise and the libraries below it log URLs, whose paths are tokens."""
    loggers = [logging.getLogger(name) for name in ("apprise", "urllib3.connectionpool")]
    before = [logger.disabled for logger in loggers]
    for logger in loggers:
        logger.disabled = True
    try:
        yield
    finally:
        for logger, disabled in zip(loggers, before, strict=True):
            logger.disabled = disabled
