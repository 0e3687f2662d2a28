"""The statistics and the tables that go in a paper, and other people's maps as they come."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import io, sparse, stats

import jaxsal
from jaxsal.data import read_split
from jaxsal.evaluation import Predictions
from jaxsal.evaluation.statistics import holm, permutation_p
from jaxsal.io.maps import MapFolder, read_map
from tests.helpers import redness, uniform, write_scenes


@pytest.mark.parametrize(("count", "slack"), [(1, 0), (6, 0), (12, 0), (60, 0.015)])
@pytest.mark.parametrize("shift", [0, 0.4])
def test_p_values_equal_scipys(count, slack, shift):
    paired = np.random.default_rng(count).normal(shift, 1, count).round(1)
    options = {"permutation_type": "samples", "n_resamples": 20_000, "rng": 1}
    expected = stats.permutation_test([paired], np.mean, **options).pvalue if count > 1 else 1
    assert permutation_p(paired) == pytest.approx(expected, abs=slack + 1e-9)


def test_equal_models_do_not_differ_and_holm_steps_down():
    assert permutation_p(np.zeros(5)) == permutation_p(np.zeros(50)) == 1
    assert_allclose(holm([0.01, 0.04, 0.03, 0.005, 0.6]), [0.04, 0.09, 0.09, 0.025, 0.6])
    assert holm([0.7, 0.8]) == [1, 1] and holm([]) == []


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    root = write_scenes(tmp_path_factory.mktemp("a_b") / ("50%" + "long" * 30), "flat", val=7)
    names = "red_1 & $x$ #{" + "y" * 60, r"[dull] \input{a}"
    models = dict(zip(names, (redness, lambda image: image[..., 1]), strict=True))
    metrics = [lambda density: 1e9 * density.max(), "threshold_auc"]
    return jaxsal.evaluate(models, root, metrics=metrics)


def test_the_printed_tables_fit_and_state_their_method(compared):
    text = str(compared)
    assert max(map(len, text.splitlines())) <= 120
    for said in (f"jaxsal {jaxsal.__version__}", "default protocol", "7 images", "Holm"):
        assert said in " ".join(text.split())
    (row,) = compared.summary["differences"].values()
    assert [found["p_holm"] for found in row.values()] == holm([f["p"] for f in row.values()])


def test_the_latex_table_keeps_names_as_text(compared, tmp_path):
    tex = (compared.write(tmp_path) / "table.tex").read_text()
    assert r"red\_1 \& \$x\$ \#\{" in tex and r"{[}dull{]} \textbackslash{}input\{a\}" in tex
    best = max(compared.summary[name]["cc"] for name in list(compared.scores)[:2])
    assert rf"$\mathbf{{{best:.3f}}}$" in tex
    if shutil.which("pdflatex"):
        page = r"\documentclass{article}\usepackage{booktabs}"
        page += r"\begin{document}\input{table}\end{document}"
        (tmp_path / "paper.tex").write_text(page)
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, input=b"")


@pytest.mark.parametrize("ending", ["_pred.npy", "-SaliencyMap.mat", ".png.npy", ".mat"])
def test_saved_maps_may_have_a_common_ending(tmp_path, ending):
    root = write_scenes(tmp_path / "data", "flat", val=3)
    for example in read_split(root, "val").examples:
        path = shutil.copy(example.image, tmp_path)
        with open(path.removesuffix(".png") + ending, "wb") as file:  # noqa: PTH123
            content = {"map": example.truth(), "sigma": 3.0, "by": "me"}
            io.savemat(file, content) if ending.endswith(".mat") else np.save(file, content["map"])
        if ending == ".mat":
            (tmp_path / example.image.name).unlink()
    assert jaxsal.evaluate(Predictions(tmp_path), root).summary["mean"]["cc"] > 0.9999


def test_a_data_sets_own_maps_may_have_one_too(tmp_path):
    root = write_scenes(tmp_path, "flat", val=2)
    for path in list(root.glob("val/maps/*")):
        path.rename(path.with_stem(f"{path.stem}_fixMap"))
    assert [e.map.stem for e in read_split(root, "val").examples] == ["val0_fixMap", "val1_fixMap"]


def test_an_ending_never_pairs_a_map_with_the_wrong_image(tmp_path):
    for name in ("a_1_pred", "a_2_pred", "b_pred", "b_gt", "c_gt"):
        np.save(tmp_path / name, uniform(2, 2))
    maps, images = MapFolder(tmp_path), tmp_path / "images"
    images.mkdir()
    for name in ("a", "a_2", "b", "c", "c_gt"):
        (images / f"{name}.jpg").touch()
    assert maps.of(images / "a_2.jpg").name == "a_2_pred.npy"
    for name, message in (("a", "no prediction"), ("b", "share a name"), ("c", "no prediction")):
        with pytest.raises(jaxsal.InputError, match=message):
            maps.of(images / f"{name}.jpg")


def test_a_mat_file_holds_one_matrix(tmp_path):
    io.savemat(tmp_path / "a.mat", {"map": sparse.csc_array(np.eye(3))})
    assert_allclose(read_map(tmp_path / "a.mat"), np.eye(3))
    io.savemat(tmp_path / "b.mat", {"one": np.eye(3), "two": np.eye(3)})
    with pytest.raises(jaxsal.InputError, match="it holds one, two"):
        read_map(tmp_path / "b.mat")
