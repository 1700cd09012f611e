"""Settings, from the environment. The queue trigger reads the same ones, under the connection WOODQC_STORE."""

import os
import re

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from woodqc.documents import explain
from woodqc.errors import WoodqcError

CONNECTION = "WOODQC_STORE"
QUEUE = "photos"
POISON_QUEUE = f"{QUEUE}-poison"
# host.json gives the Functions host the same two.
TRIES = 5
RETRY_SECONDS = 30

_CONNECTION_STRING = re.compile(
    r"(^|;)\s*(AccountName|AccountKey|BlobEndpoint|DefaultEndpointsProtocol|SharedAccessSignature"
    r"|UseDevelopmentStorage)=",
    re.IGNORECASE,
)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    store: str | None = Field(None, validation_alias=CONNECTION, repr=False)
    """A folder, a connection string, or the blob service's URL."""
    blob_service_uri: str | None = Field(None, validation_alias=f"{CONNECTION}__blobServiceUri")
    queue_service_uri: str | None = Field(None, validation_alias=f"{CONNECTION}__queueServiceUri")
    client_id: str | None = Field(None, validation_alias=f"{CONNECTION}__clientId")
    password: str | None = Field(None, validation_alias="WOODQC_PASSWORD", repr=False)
    """For `woodqc serve`."""
    threads: int = Field(default_factory=lambda: min(usable_cores(), 4), ge=1, validation_alias="WOODQC_THREADS")
    """For each model. These networks are too small to gain from more than four."""

    @property
    def names_store(self) -> bool:
        return bool(self.store or self.blob_service_uri)

    @property
    def address(self) -> str:
        if address := self.store or self.blob_service_uri:
            return address
        raise WoodqcError(
            f"No store is named. Pass --store or set {CONNECTION}: a folder, a connection string, "
            "or https://<account>.blob.core.windows.net."
        )

    @property
    def is_url(self) -> bool:
        return self.address.lower().startswith(("https://", "http://"))

    @property
    def is_folder(self) -> bool:
        return not self.is_url and not _CONNECTION_STRING.search(self.address)


def read_settings(store: str | None = None) -> Settings:
    """A `store` that is given replaces the environment's, and with it the environment's queue."""
    given = {name.upper(): value for name, value in os.environ.items() if value}  # Windows keeps no case.
    names = (str(field.validation_alias) for field in Settings.model_fields.values())
    try:
        settings = Settings.model_validate({name: given[name.upper()] for name in names if name.upper() in given})
    except ValidationError as error:
        raise WoodqcError(f"A setting needs mending:\n{explain(error)}") from error
    return settings.model_copy(update={"store": store, "queue_service_uri": None}) if store else settings
