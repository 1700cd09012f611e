"""What the function app's triggers share, made when the first of them runs."""

import functools
import logging
import threading
from datetime import UTC, datetime

from woodqc.service.handler import Handler
from woodqc.service.lines import Lines
from woodqc.settings import read_settings
from woodqc.storage.account import Account

_lock = threading.Lock()


def handler() -> Handler:
    return _parts()[0]


def sweep() -> None:
    from woodqc.service.sweep import Sweep  # It brings the index, which a new instance's first photo does not need.

    Sweep(_parts()[1]).run(datetime.now(UTC))


def _parts() -> tuple[Handler, Account]:
    with _lock:  # The first messages arrive together, and each would load the models for itself.
        return _make_parts()


@functools.cache
def _make_parts() -> tuple[Handler, Account]:
    for chatty in ("azure.core", "azure.identity"):  # They log every request, and the host keeps all at INFO.
        logging.getLogger(chatty).setLevel(logging.WARNING)
    settings = read_settings()
    account = Account(settings)
    return Handler(account.store, Lines(account.store, settings.threads)), account
