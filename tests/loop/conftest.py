import pytest

from tests.web.conftest import serving
from woodqc_models.data.sheet import read_rows


@pytest.fixture
def site(folder):
    """The lines `stocks` and `logs`, with items named before the underscore."""
    yield from serving(folder, copy_photos=True)


def review(site, result, **opinion):
    photo = {"name": result["photo"]["name"], "sha256": result["photo"]["sha256"]}
    site.client.post(f"lines/{result['line']}/reviews", params=photo, json=opinion).raise_for_status()


def rows(sheet):
    return {row.get("name") or row["image"]: row for row in read_rows(sheet, ["image"]).values()}
