"""The examples in docstrings, in the docs and under examples/ all run."""

import doctest
import runpy
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy import ndimage

import pyx_ops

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
    zoom = [2, 2, 2, 1][: before.ndim]
    expected = ndimage.zoom(before.get_fdata(), zoom, order=1, mode="nearest", grid_mode=True)
    assert after.get_data_dtype().name == "int16"
    assert np.abs(after.get_fdata() - expected).max() <= 0.51
    for image_corner in 0, 1:  # the field of view stays where it was
        old, new = (
            image.affine @ [*(np.multiply(image.shape[:3], image_corner) - 0.5), 1]
            for image in (before, after)
        )
        np.testing.assert_allclose(new, old, atol=1e-3)
