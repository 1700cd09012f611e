import os
import shutil
import sys
from dataclasses import replace

import pytest
from hypothesis import settings
from playwright.sync_api import expect

from tests.harness.azurite import Azurite, account_at
from tests.harness.browser import chromium
from woodqc.cli.app import main
from woodqc.service.revisions import apply_line, publish_starter
from woodqc.starters import load_starter
from woodqc.storage.folder import FolderStore
from woodqc_models.renderers.folders import render_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A developer's own store must never be what a test writes to.
for variable in [name for name in os.environ if name.upper().startswith("WOODQC_")]:
    del os.environ[variable]


def require(tool):
    found = shutil.which(tool)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")
    return found


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    with Azurite(tmp_path_factory.mktemp("azurite")) as running:
        yield running


@pytest.fixture
def azurite_address(azurite):
    return azurite.new_address()


@pytest.fixture
def account(azurite_address):
    return account_at(azurite_address)


@pytest.fixture
def folder(tmp_path):
    return FolderStore(tmp_path / "store")


@pytest.fixture(params=["folder", "azurite"])
def store(request):
    return request.getfixturevalue("folder") if request.param == "folder" else request.getfixturevalue("account").store


@pytest.fixture
def address(store, request):
    """What `--store` takes for `store`."""
    return str(store) if isinstance(store, FolderStore) else request.getfixturevalue("azurite_address")


def with_line(store, name="stocks"):
    return apply_line(store, publish_starter(store, name))[0].line


@pytest.fixture(scope="session")
def stocks():
    return replace(load_starter("stocks", threads=2), demonstration=True)


@pytest.fixture(scope="session")
def logs():
    return replace(load_starter("logs", threads=2), demonstration=True)


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    render_dataset("stocks", folder / "grade", 120, (240, 120))
    render_dataset("logs", folder / "segment", 80, (200, 150))
    return folder


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=20_000)
    with chromium(require("chromium")) as opened:
        yield opened


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a dialog, a breach of the content policy or a request to another host."""
    faults = []
    with browser.new_context(viewport={"width": 1180, "height": 820}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert faults == []


@pytest.fixture
def woodqc(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, from an empty folder. Gives its standard output and error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["woodqc", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        captured = capsys.readouterr()
        assert stopped.value.code == status, captured
        return captured

    return run
