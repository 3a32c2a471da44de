"""The examples in docstrings, in the docs and under examples/ all run."""

import doctest
import re
import runpy
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy import ndimage

import pyx_ops
from tests.cuda.device import load_cupy
from tests.needs import need_module

ROOT = Path(__file__).parents[1]
PUBLIC = [
    getattr(module, name)
    for module in (pyx_ops, pyx_ops.testing)
    for name in module.__all__
    if callable(getattr(module, name))
]
PAGES = [
    page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if ">>>" in page.read_text()
]


def check(examples):
    runner = doctest.DocTestRunner()
    for example in examples:
        runner.run(example)
    assert runner.tries and not runner.failures


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_docstring(public):
    check(doctest.DocTestFinder().find(public, module=False, globs={"np": np, "pyx_ops": pyx_ops}))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text = page.read_text().replace("```", "")
    for library in re.findall(r">>> import (cupy|dask|torch)", text):
        load_cupy() if library == "cupy" else need_module(library)
    check([doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)])


def run_example(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_the_tour(monkeypatch, capsys):
    run_example(monkeypatch, "five_operators.py")
    assert capsys.readouterr().out.count("gradient checked") == 5


@pytest.mark.parametrize("name", ["anatomical.nii", "example4d.nii.gz"])
def test_resampling_a_scan(monkeypatch, tmp_path, name):
    path = Path(nibabel.__file__).parent / "tests/data" / name
    given = [] if name == "anatomical.nii" else [path]
    run_example(monkeypatch, "resample_nifti.py", *given, "--output", tmp_path / "out.nii.gz")
    before, after = nibabel.load(path), nibabel.load(tmp_path / "out.nii.gz")
    np.testing.assert_allclose(nibabel.affines.voxel_sizes(after.affine), 1, atol=1e-5)
    assert after.get_data_dtype().name == "int16"
    # Each new voxel holds what the old image has at the same place in the world.
    to_old = np.linalg.inv(before.affine) @ after.affine
    old, new = (
        image.get_fdata().reshape(*image.shape[:3], -1)[..., 0] for image in (before, after)
    )
    expected = ndimage.affine_transform(
        old, to_old, output_shape=new.shape, order=1, mode="nearest"
    )
    assert np.abs(new - expected).max() <= 0.6


@pytest.mark.parametrize("mode", ["spline", "labels"])
def test_resampling_a_scan_in_other_ways(monkeypatch, tmp_path, mode):
    given = "--spacing", 1.5, "--mode", mode, "--output", tmp_path / "out.nii"
    run_example(monkeypatch, "resample_nifti.py", *given)
    after = nibabel.load(tmp_path / "out.nii")
    np.testing.assert_allclose(nibabel.affines.voxel_sizes(after.affine), 1.5, atol=1e-5)
    before = nibabel.load(Path(nibabel.__file__).parent / "tests/data/anatomical.nii")
    assert np.isin(after.dataobj, before.dataobj).all() == (mode == "labels")


def test_a_marker_keeps_its_world_coordinates_in_an_oblique_image():
    image = nibabel.load(Path(nibabel.__file__).parent / "tests/data/example4d.nii.gz")
    shape, size = image.shape[:3], (384, 288, 72)
    marker = np.zeros(shape)
    marker[40, 50, 9] = 1
    centre = ndimage.center_of_mass(pyx_ops.resize(marker, size))
    world = image.affine @ pyx_ops.resize_affine(shape, size) @ [*centre, 1]
    np.testing.assert_allclose(world, image.affine @ [40, 50, 9, 1], atol=1e-9)


def test_exporting_a_segmentation(monkeypatch, tmp_path):
    need_module("nilearn")
    run_example(
        monkeypatch, "export_segmentation.py", "--scale", 0.6, "--output", tmp_path / "a.nii"
    )
    assert np.unique(nibabel.load(tmp_path / "a.nii").dataobj).tolist() == [0, 1, 2]
    scores = np.random.default_rng(0).random((4, 5, 6, 7), np.float32)
    nibabel.Nifti1Image(scores, np.eye(4)).to_filename(tmp_path / "scores.nii")
    given = tmp_path / "scores.nii", "--scale", 1, "--output", tmp_path / "b.nii"
    run_example(monkeypatch, "export_segmentation.py", *given)
    np.testing.assert_array_equal(nibabel.load(tmp_path / "b.nii").dataobj, scores.argmax(3))


def test_drawing_the_modes(monkeypatch, tmp_path):
    need_module("nilearn"), need_module("matplotlib")
    run_example(monkeypatch, "compare_modes.py", tmp_path / "modes.png")
    assert (tmp_path / "modes.png").stat().st_size > 10_000


def test_gradient_descent(monkeypatch, capsys):
    run_example(monkeypatch, "gradient_descent.py")
    checked, *steps = capsys.readouterr().out.splitlines()
    losses = [float(line.split()[-1]) for line in steps]
    assert checked == "gradient checked"
    assert losses == sorted(losses, reverse=True) and losses[-1] < losses[0] / 10
