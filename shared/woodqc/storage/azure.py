"""A store in an Azure storage account, or in Azurite."""

import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from azure.core import MatchConditions
from azure.core.exceptions import AzureError, HttpResponseError
from azure.storage.blob import BlobClient, BlobProperties, BlobServiceClient, ContentSettings

from woodqc.storage.store import ABSENT, Blob, ConflictError, DeniedError, Entry, StoreError, check_path

_NOT_THERE = ("BlobNotFound", "ContainerNotFound")
_CONFLICT = ("ConditionNotMet", "BlobAlreadyExists", "BlobNotFound", "UnauthorizedBlobOverwrite")


class AzureStore:
    def __init__(self, service: BlobServiceClient) -> None:
        self.service = service

    def __str__(self) -> str:
        return str(self.service.url).partition("?")[0]  # The query may hold a SAS.

    def read(self, path: str, limit: int | None = None) -> Blob | None:
        with explained(self, path), ignoring(*_NOT_THERE):
            download = self._client(path).download_blob()  # Fetches only the first part so far.
            if entry := _entry(path, download.properties):
                return Blob(entry, b"" if limit is not None and entry.size > limit else download.readall())
        return None

    def stat(self, path: str) -> Entry | None:
        with explained(self, path), ignoring(*_NOT_THERE):
            return _entry(path, self._client(path).get_blob_properties())
        return None

    def write(self, path: str, data: bytes, expected: str | None = None) -> str:
        client = self._client(path)
        options: dict[str, Any] = {
            "overwrite": expected != ABSENT,
            "content_settings": ContentSettings(mimetypes.guess_type(path, strict=False)[0]),
        }
        if expected not in (None, ABSENT):
            options |= {"etag": f'"{expected}"', "match_condition": MatchConditions.IfNotModified}
        with explained(self, path):
            with ignoring("ContainerNotFound"):
                return str(client.upload_blob(data, **options)["etag"]).strip('"')
            with ignoring("ContainerAlreadyExists"):
                self.service.create_container(client.container_name)
            return str(client.upload_blob(data, **options)["etag"]).strip('"')

    def delete(self, path: str) -> None:
        with explained(self, path), ignoring(*_NOT_THERE):
            self._client(path).delete_blob()

    def entries(self, folder: str) -> Iterator[Entry]:
        cursor = None
        while True:
            entries, cursor = self.page(folder, cursor)
            yield from entries
            if cursor is None:
                return

    def page(self, folder: str, cursor: str | None, size: int = 5000) -> tuple[list[Entry], str | None]:
        """Blobs in the order of their names, and the cursor of the next page if there is one."""
        container, _, prefix = f"{check_path(folder)}/".partition("/")
        with explained(self, folder), ignoring("ContainerNotFound"):
            client = self.service.get_container_client(container)
            pages: Any = client.list_blobs(prefix or None, ["metadata"], results_per_page=size).by_page(cursor)
            entries = [entry for blob in next(pages) if (entry := _entry(f"{container}/{blob.name}", blob))]
            return entries, pages.continuation_token or None
        return [], None

    def has_container(self, name: str) -> bool:
        with explained(self, name):
            return self.service.get_container_client(name).exists()

    def _client(self, path: str) -> BlobClient:
        container, _, name = check_path(path).partition("/")
        return self.service.get_blob_client(container, name)


def _entry(path: str, properties: BlobProperties) -> Entry | None:
    if (properties.metadata or {}).get("hdi_isfolder") == "true":  # A folder marker, as Data Lake and AzCopy write.
        return None
    return Entry(path, properties.size, properties.etag.strip('"'), properties.last_modified)


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except HttpResponseError as error:
        if getattr(error, "error_code", None) not in codes:
            raise


@contextmanager
def explained(account: object, what: str) -> Iterator[None]:
    try:
        yield
    except AzureError as error:
        if getattr(error, "error_code", None) in _CONFLICT:
            raise ConflictError(f"{what} was changed by another writer. Try again.") from error
        cause = str(error.message).strip().partition("\n")[0]
        raise (DeniedError if getattr(error, "status_code", None) == 403 else StoreError)(
            f"Cannot use {what} in {account}: {cause} Check the address, the network, and your sign-in and roles."
        ) from error
