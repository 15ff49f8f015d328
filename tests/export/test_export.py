import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scenery import edgereid, write_image

from benchmarks.kernels import convolution_kernels
from edge_reid import EdgeReidError, Embedder
from edge_reid.export.run import export
from edge_reid.export.source import open_model
from edge_reid.export.verify import verify
from edge_reid.runtime.bundle import Bundle
from edge_reid.runtime.engines import ENGINES, load_engine


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    out = tmp_path_factory.mktemp("bundles")
    return {name: export(name, out, int8=True) for name in ("nano", "detector")}


def test_a_bare_export_gives_the_shipped_model_in_both_formats(bundles, embedder, cast):
    bundle = Bundle.open(bundles["nano"].folder)
    assert {graph.file for graph in bundle.manifest.graphs} == {
        "fp32.onnx",
        "int8.onnx",
        "fp32.xml",
        "int8.xml",
    }
    assert (bundle.manifest.model_id, bundle.manifest.strangers) == (
        embedder.manifest.model_id,
        embedder.strangers,
    )
    assert (Embedder(bundle)(cast.crops(0)) * embedder(cast.crops(0))).sum(1).min() > 0.999


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["nano", "detector"])
def test_int8_graphs_run_integer_kernels(bundles, engine, name):
    kernels = convolution_kernels(bundles[name], engine, "int8")
    assert kernels["integer"] > 0.85 * kernels.total()
    assert convolution_kernels(bundles[name], engine, "fp32")["integer"] == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_graphs_take_any_batch(bundles, cast, engine):
    run = load_engine(bundles["nano"].graph("int8", engine), engine, 1)
    batch = np.array([crop[:128, :60].repeat(2, 1)[:, :64] for crop in cast.crops(0, 5)])
    assert (run(batch) * np.concatenate([run(crop[None]) for crop in batch])).sum(1).min() > 0.999


def test_calibrating_on_a_video(clip, embedder, cast, tmp_path):
    bundle = export("nano", tmp_path, int8=True, data=clip)
    assert (Embedder(bundle)(cast.crops(0)) * embedder(cast.crops(0))).sum(1).min() > 0.9


def test_black_calibration_pictures_are_refused_and_the_old_bundle_stays(bundles, tmp_path):
    for number in range(20):
        write_image(tmp_path / "black" / f"{number}.png", np.zeros((128, 64, 3), np.uint8))
    shutil.copytree(bundles["nano"].folder, tmp_path / "out" / "nano")
    with pytest.raises(EdgeReidError, match="was not written"):
        export("nano", tmp_path / "out", int8=True, data=tmp_path / "black")
    assert Bundle.open(tmp_path / "out" / "nano").manifest == bundles["nano"].manifest
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["nano"]


def test_a_mismatch_of_colour_order_is_caught(bundles, cast):
    source = open_model("nano")
    swapped = replace(source, reference=lambda batch: source.reference(batch[..., ::-1].copy()))
    with pytest.raises(EdgeReidError, match=r"fp32 graph .* agrees with the source at only"):
        verify(bundles["nano"], swapped, {"people": [cast.crop(person) for person in range(8)]})


def test_a_folder_with_other_files_is_never_replaced(tmp_path):
    notes = write_image(tmp_path / "nano" / "mine.png", np.zeros((2, 2, 3), np.uint8))
    with pytest.raises(EdgeReidError, match="holds more than a bundle"):
        export("nano", tmp_path)
    assert notes.exists()


def test_the_default_target_passes_its_checks_on_kernels_without_vnni(tmp_path):
    edgereid("export", "--int8", "--out", tmp_path, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert all(
        Bundle.open(tmp_path / name).manifest.agreement["int8"] > 0.97
        for name in ("nano", "detector")
    )
