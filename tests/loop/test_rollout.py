import json

import numpy as np
import onnx
import pytest

from benchmarks.loop import Sizes, play
from tests.harness.photos import saved, stock_jpeg
from tests.loop.conftest import review
from tests.models.conftest import recipe_for
from woodqc.inspection.model import load_model
from woodqc.inspection.runtime import Graph
from woodqc.service import shadow
from woodqc.service.models import publish_model
from woodqc.starters import starter_model
from woodqc_models.export.builder import Builder
from woodqc_models.export.model_file import with_manifest
from woodqc_models.renderers.folders import render_dataset
from woodqc_models.renderers.stocks import render_stock


def candidate(store, order=range(10), learned_from=""):
    """The stocks grader, with its probabilities in another order."""
    graph, manifest = onnx.load_from_string(data := starter_model("stocks-grader")), load_model(data, 1).manifest
    for node in graph.graph.node:
        node.output[:] = ["right" if name == "probabilities" else name for name in node.output]
    del graph.graph.output[0]
    add = Builder(graph.graph)
    add.output("probabilities", add("Gather", "right", np.array(order), axis=1))
    known = Graph(graph.SerializeToString(), 1).answer(manifest.view.size)
    provenance = manifest.provenance.model_copy(update={"learned_from": learned_from})
    changed = manifest.model_copy(update={"name": "next", "known_answer": known, "provenance": provenance})
    return publish_model(store, with_manifest(graph, changed)).reference


@pytest.fixture
def line(site, woodqc):
    return lambda *arguments, status=0: woodqc("line", *arguments, "--store", site.store, status=status)


def test_a_worse_candidate_changes_nothing_and_is_promoted_only_by_force(site, line):
    def send(seed):
        rendering = render_stock(3_000_000 + seed, (500, 250))
        review(site, result := site.send(f"{seed // 2}_{seed}.jpg", saved(rendering.photo)), grade=rendering.truth)
        site.handler.shadows.wait()
        return result

    before = send(0)
    worse = candidate(site.store, range(9, -1, -1), learned_from=before["photo"]["sha256"][:10])
    assert worse in line("shadow", "stocks", "next").out
    site.handler.shadows = shadow.Shadows(site.store)  # As after the next refresh.
    again = site.send("again.jpg", saved(render_stock(3_000_000, (500, 250)).photo))
    assert [again[key] for key in ("verdict", "line_revision")] == [before["verdict"], 1]
    assert again["grade"]["probabilities"] == before["grade"]["probabilities"]
    assert "Only 0 labelled photos" in line("promote", "stocks", status=2).out

    for seed in range(1, 32):
        send(seed)
    trial = json.loads(line("compare", "stocks", "--json").out)
    qwk = trial["figures"]["qwk"]
    assert (trial["photos"], sum(trial["live_verdicts"].values()), len(trial["disagreements"])) == (30, 32, 10)
    assert qwk["serving"][1][0] > 0.5 > 0 > qwk["candidate"][1][1]
    assert qwk["gain"][1][0] < qwk["gain"][0] < qwk["gain"][1][1] < 0
    assert "measurably worse" in line("promote", "stocks", status=2).out
    assert worse not in line("show", "stocks").out
    line("promote", "stocks", "--force")
    assert (worse in line("show", "stocks").out, "no model" in line("shadow", "stocks").out) == (True, True)
    line("rollback", "stocks")
    assert before["grade"]["model"] in line("show", "stocks").out


@pytest.mark.parametrize("damaged", ["file", "setting"])
def test_a_broken_candidate_cannot_fail_a_photo(site, line, caplog, damaged):
    line("shadow", "stocks", reference := candidate(site.store))
    paths = {"file": f"models/files/{reference.replace('@', '/')}.onnx", "setting": "models/shadows/stocks.json"}
    site.store.write(paths[damaged], b"{")
    assert site.send("a_1.jpg", stock_jpeg())["status"] == "ok"
    site.handler.shadows.wait()
    assert "shadow_failed" in caplog.text


def test_a_candidate_must_fit_the_line_and_its_worker(site, line, monkeypatch):
    publish_model(site.store, starter_model("boards-grader"))
    assert "The rules name" in line("shadow", "stocks", "boards-grader", status=2).err
    monkeypatch.setattr(shadow, "_MOST_BYTES", 1000)
    assert "Distil" in line("shadow", "stocks", candidate(site.store), status=2).err
    assert "has no candidate" in line("compare", "stocks", status=2).err


def test_the_whole_loop_makes_a_better_model(tmp_path):
    render_dataset("stocks", tmp_path / "photos", 260, (160, 80))
    recipe = recipe_for("grade").changed({"network.frozen_to": 8, "training.epochs": 3})
    sizes = Sizes(first=16, held_out=24, served=130, picked=100, in_shadow=30)
    figures, promoted = play(recipe, tmp_path / "photos", sizes, 0, tmp_path, arms=["picked"])
    assert figures["picked"] > figures["first"] + 0.05
    assert promoted == {"picked": True}
