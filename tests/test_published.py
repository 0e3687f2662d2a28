"""The published sets' readers and builders, and the `:paper` configs over them."""

import json
import shutil
import sys
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsal
from jaxsal import InputError
from jaxsal.checkpoints import store
from jaxsal.data.published import SALICON
from jaxsal.data.splits import read_split
from jaxsal.settings import DataSettings
from jaxsal.training.task import Splits
from tests import layouts
from tests.helpers import config_flags

pytestmark = pytest.mark.usefixtures("quick_compiles")


def read(root, split, **settings):
    return read_split(DataSettings(str(root), **settings), split).examples


def peak(example):
    return np.unravel_index(example.truth().argmax(), example.truth().shape)


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    root = tmp_path_factory.mktemp("flat")
    layouts.write_salicon(root / "salicon", train=3, val=2, test=1)
    layouts.write_cat2000(root / "cat2000")
    return root


@pytest.fixture(scope="module")
def spheres(tmp_path_factory):
    root = tmp_path_factory.mktemp("spheres")
    layouts.write_salient360_2017(root / "2017")
    layouts.write_salient360_2018(root / "2018")
    return root


def test_salicon(flat, tmp_path):
    first = read(flat / "salicon", "train")[0]
    assert first.pixels().shape == (24, 32, 3) and peak(first) == (5, 9) and first.dropped == 1
    assert_array_equal(first.fixations, [[9.5, 5.5], [0.5, 0.5], [9.5, 5.5]])
    assert first.observers[0] == first.observers[1] != first.observers[2]
    with pytest.raises(InputError, match="no labelled image in its test split"):
        read(flat / "salicon", "test")

    bare = shutil.copytree(flat / "salicon/images", tmp_path / "images").parent
    for kind in ("maps", "fixations"):
        shutil.copytree(flat / "salicon" / kind, bare, dirs_exist_ok=True)
    assert [(peak(e), len(e.fixations)) for e in read(bare, "val")] == [((5, 9), 3)] * 2
    (damaged := next(bare.glob("val/*.mat"))).write_bytes(b"MATLAB")
    with pytest.raises(InputError, match=f"cannot read {damaged}"):
        read(bare, "val")


def test_cat2000_and_mit1003(flat, tmp_path):
    for root, sizes in ((flat / "cat2000", (6, 2)), (layouts.write_mit1003(tmp_path), (4, 1))):
        training, validation = read(root, "train"), read(root, "val")
        assert (len(training), len(validation)) == sizes
        assert len({example.name for example in training + validation}) == sum(sizes)
        for example in training + validation:
            assert_array_equal(example.fixations, [[9.5, 5.5], [3.5, 20.5]])
            assert peak(example) == (5, 9)


def test_salient360(spheres, tmp_path):
    (head,), (gaze,) = (read(spheres / "2017", "test", target=t) for t in ("auto", "gaze"))
    assert (head.name, peak(head), len(head.fixations), peak(gaze)) == ("P1", (16, 40), 0, (12, 20))
    assert_array_equal(gaze.fixations, [[20.5, 12.5], [63.5, 31.5], [0.5, 0.5]])
    assert (
        gaze.observers.tolist() == [0, 0, 1]
        and len(read(spheres / "2017", "all", target="gaze")) == 5
    )

    head, gaze = (read(spheres / "2018", "train", target=t)[0] for t in ("head", "gaze"))
    assert_array_equal(head.fixations, [[80, 32], [0, 16], [64, 32]])
    assert gaze.observers.tolist() == [0, 0, 1] * 2 and (head.sigma, gaze.sigma) == (3.34, 2)

    cut = shutil.copytree(spheres / "2017", tmp_path / "cut") / "HeadSalMaps/SH1.bin"
    cut.write_bytes(cut.read_bytes()[: 4 * 16 * 32])
    with pytest.raises(InputError, match=r"SH1\.bin has 2,048 bytes"):
        read(tmp_path / "cut", "test")[0].truth()


@pytest.mark.parametrize("images", ["", "Image_H", "Image_HE"])
def test_salient360s_two_archives_in_their_own_folders(spheres, tmp_path, images):
    for name, place in {"H": "Image_H", "HE": "Image_HE", "Stimuli": images}.items():
        shutil.copytree(spheres / "2018" / name, tmp_path / place / name)
    for target in ("head", "gaze"):
        moved, usual = (read(root, "all", target=target) for root in (tmp_path, spheres / "2018"))
        assert [e.checksum for e in moved] == [e.checksum for e in usual]


def test_a_test_image_that_was_issued_again_is_not_trained_on(spheres):
    training, validation, *_ = Splits.read(DataSettings(str(spheres)), "sphere")
    assert "2018/P7_128x64" in {example.name for example in read(spheres, "train")}
    assert len(training) == 4 and len(validation) == 2
    assert not any("P7" in example.name for example in training)


def test_builders_keep_floats_and_never_take_half_a_set_for_whole(flat, tmp_path, monkeypatch):
    from jaxsal.data.builders import Salicon

    builder = lambda: Salicon(source=flat / "salicon", data_dir=tmp_path)
    example = SALICON.example

    def interrupted(self, image):
        if image.parent.name == "val":
            raise KeyboardInterrupt
        return example(self, image)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SALICON, "example", interrupted)
        builder().download_and_prepare()
    assert not builder().is_prepared()
    builder().download_and_prepare()
    source = builder().as_data_source(split="val")
    expected = read(flat / "salicon", "val")[1]
    assert len(source) == 2 and source[1]["name"].decode() == expected.name
    assert_array_equal(source[1]["map"], expected.truth())
    assert_array_equal(source[1]["fixations"], expected.fixations)
    assert_allclose(source[1]["image"], expected.pixels(), atol=8)
    assert "tensorflow" not in sys.modules


def test_a_builder_holds_few_records_at_a_time(tmp_path):
    from jaxsal.data.builders import Salicon

    root = layouts.write_salicon(tmp_path / "salicon", train=40)
    for path in root.glob("images/train/*"):
        path.write_bytes(path.read_bytes() + bytes(10**6))
    builder = Salicon(source=root, data_dir=tmp_path / "records")
    tracemalloc.start()
    builder.download_and_prepare()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6 and len(builder.as_data_source(split="train")) == 40


def train_paper(cli, name, workdir, steps, **changes):
    flags = config_flags(changes)
    out = cli(
        "train", "--config", f"{name}:paper", "--workdir", workdir, "--stop-after", steps, *flags
    )
    assert store.saved_steps(workdir)[-1] == steps
    return out


@pytest.mark.slow
def test_the_fusion_recipe_trains_on_both_editions(spheres, tmp_path, cli):
    sizes = {"model__view_size": 128, "model__face_size": 8, "model__widths": 3}
    assert "4 training" in train_paper(cli, "fusion", tmp_path, 2, data__root=spheres, **sizes)
    cli(
        "eval",
        "--ckpt",
        tmp_path,
        "--split",
        "test",
        "--protocol",
        "salient360-2017",
        "--out",
        tmp_path,
    )
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["images"], summary["target"]) == (1, "head") and summary["equator_bias"][
        "cc"
    ] > 0.99


NARROW = {"model__input_size": "16,32", "model__width": 2, "model__trunk": "random"}


@pytest.mark.slow
def test_the_msi_net_recipe_trains_on_salicon(flat, tmp_path, cli):
    train_paper(cli, "msi_net", tmp_path, 3, data__root=flat / "salicon", **NARROW)


@pytest.mark.slow
def test_the_salgan_recipe_moves_each_network_in_its_turn(flat, tmp_path, cli):
    from jaxsal.training.config import read_config

    changes = NARROW | {
        "data__root": flat / "salicon",
        "train__batch_size": 3,
        "adversarial__after_epochs": 1,
    }
    run = read_config("salgan:paper", {k.replace("__", "."): str(v) for k, v in changes.items()})[0]
    saved, save = [], store.save_step

    def record(step, model, *rest):
        saved.append({name: np.array(w) for name, w in store.get_weights(model).items()})
        save(step, model, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "save_step", record)
        jaxsal.train(run, workdir=tmp_path, stop_after=3)
    second, third = ({n for n in a if (a[n] != b[n]).any()} for a, b in pairwise(saved))
    assert second and all(name.startswith("discriminator.") for name in second)
    assert "network.head.kernel" in third and all(name.startswith("network.") for name in third)
    assert not any(f"trunk.blocks.{block}." in name for name in third for block in range(3))
