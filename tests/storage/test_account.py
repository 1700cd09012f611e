import azure.identity
import pytest

from tests.harness.azurite import KEY, account_at, connection_string
from tests.harness.proxy import FlakyProxy
from woodqc.errors import WoodqcError
from woodqc.settings import read_settings
from woodqc.storage import account as accounts
from woodqc.storage.connect import connect
from woodqc.storage.store import StoreError


class FakeCredential:
    def __init__(self, client_id=None):
        self.client_id = client_id

    def get_token(self, *scopes, **options):
        raise AssertionError("No test asks for a token.")


@pytest.fixture(autouse=True)
def no_real_credentials(monkeypatch):
    for name in ("DefaultAzureCredential", "ManagedIdentityCredential"):
        monkeypatch.setattr(azure.identity, name, FakeCredential)


def test_the_function_signs_in_with_its_own_identity(monkeypatch):
    monkeypatch.setenv("WOODQC_STORE__blobServiceUri", "https://127.0.0.1:1/mill/")
    monkeypatch.setenv("WOODQC_STORE__clientId", "the-id")
    store, _ = connect(read_settings())
    assert (str(store), store.service.credential.client_id) == ("https://127.0.0.1:1/mill/", "the-id")


def test_a_sas_needs_no_sign_in_and_is_never_shown():
    store, _ = connect(read_settings("https://127.0.0.1:1/mill?sv=2024-01-01&sig=secret"))
    assert store.service.credential is None
    assert "secret" not in str(store)


def test_a_bad_address_or_setting_is_explained(monkeypatch):
    with pytest.raises(WoodqcError, match="No store is named"):
        connect(read_settings())
    with pytest.raises(WoodqcError, match="address is not valid"):
        connect(read_settings("AccountKey=abc"))
    monkeypatch.setenv("WOODQC_THREADS", "two")
    with pytest.raises(WoodqcError, match="WOODQC_THREADS"):
        read_settings()


def test_passing_faults_are_retried_and_lasting_ones_explained_without_the_key(azurite, monkeypatch):
    monkeypatch.setitem(accounts._PATIENCE, "increment_base", 0.01)
    with FlakyProxy(azurite.ports[0], seed=1) as proxy:
        store = account_at(connection_string(azurite.new_account(), [proxy.server_port] * 2)).store
        proxy.rates = {503: 0.2}
        for number in range(10):
            store.write("uploads/a", b"%d" % number)
        assert proxy.counts[503] > 0
        assert store.read("uploads/a").data == b"9"

        proxy.rates = {500: 1}
        with pytest.raises(StoreError, match="Check the address") as raised:
            store.read("uploads/a")  # A fault must never read as "there is no such photo".
        assert KEY not in str(raised.value)


def test_a_folder_marker_is_no_blob(account):
    account.store.write("uploads/a/b", b"1")
    account.store.service.get_blob_client("uploads", "a").upload_blob(b"", metadata={"hdi_isfolder": "true"})
    assert account.store.read("uploads/a") is None
    assert [entry.path for entry in account.store.entries("uploads")] == ["uploads/a/b"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.JPG", "image/jpeg"),
        ("a.png", "image/png"),
        ("a.webp", "image/webp"),
        ("a.json", "application/json"),
        ("a", "application/octet-stream"),
    ],
)
def test_a_blob_states_its_type_so_that_a_browser_shows_it(account, name, kind):
    account.store.write(f"results/{name}", b"x")
    blob = account.store.service.get_blob_client("results", name)
    assert blob.get_blob_properties().content_settings.content_type == kind
