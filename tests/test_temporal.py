"""The temporal model, and folders of clips, on synthetic films."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

import jaxsal
from jaxsal import InputError, sphere
from jaxsal.data import read_split
from jaxsal.settings import DataSettings
from tests.films import animation, table
from tests.helpers import correlation, painted, panorama, photo, redness, spot

SHAPE = (96, 160)


def two_discs(time, moving):
    """Red discs on the left and on the right, one of which bobs. With that one's centre."""
    centres = [(48 + 14 * np.sin(5 * time) * (side == moving), 40 + 80 * side) for side in (0, 1)]
    rows, columns = np.indices(SHAPE) + 0.5
    values = sum(np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 60) for y, x in centres)
    return painted(values.clip(0, 1)), centres[moving]


def write_clips(root, training, validation):
    """Eight people watch the disc that moves."""
    for split, count in (("train", training), ("val", validation)):
        (folder := root / split / "Videos").mkdir(parents=True)
        rows = ["A title", "Video;Observer;X;Y;start_ms;duration_ms"]
        for index in range(count):
            lag = 0.6 * (split == "train")  # Or the two splits would be copies.
            picture = lambda t, i=index, lag=lag: two_discs(t + lag, i % 2)[0]
            animation(folder / f"{index}.mp4", picture, 3)
            for start, who in np.ndindex(15, 8):
                y, x = two_discs(start / 5 + lag, index % 2)[1]
                rows.append(f"{index}.MP4;{who};{x + who - 4};{y};{200 * start + 10};130")
        (folder.parent / "fixations.csv").write_text("\n".join(rows))
    return root


@pytest.fixture
def clips(tmp_path):
    return write_clips(tmp_path / "data", 4, 2)


def test_a_clips_score_is_the_mean_over_its_moments(clips, tmp_path, cli):
    """Worked out here from the fixations that last into 50 ms on either side."""
    options = {"model": redness, "projection": "flat"}
    samples, scores = list(jaxsal.predict_video(clips / "val/Videos/1.mp4", **options)), []
    for step in range(6, 30):
        counts = np.zeros(SHAPE)
        for start in (s for s in range(15) if 200 * s - 40 <= 100 * step <= 200 * s + 190):
            y, x = two_discs(start / 5, 1)[1]
            counts[int(y), x - 4 : x + 4] += 1
        truth = ndimage.gaussian_filter(counts, 6, mode="constant", truncate=9)
        scores.append(correlation(samples[step // 10][1], truth))
    evaluation = jaxsal.evaluate(redness, clips, sigma=6, check_alignment=False)
    assert evaluation.images == ["0", "1"] and "2 clips of" in str(evaluation)
    assert evaluation.scores["function"]["cc"][1] == pytest.approx(np.mean(scores), abs=2e-3)

    model = "--model", "tests.helpers:redness"
    cli("predict", clips / "val/Videos", *model, "--save", "npy", "--out", tmp_path / "maps")
    flags = "--data", clips, "--sigma", 6, "--no-alignment-check", "--out", tmp_path
    cli("eval", "--predictions", tmp_path / "maps", *flags)
    assert_allclose(table(tmp_path / "scores.csv", "cc"), evaluation.scores["function"]["cc"], 1e-4)


def test_clips_and_images_are_not_taken_for_each_other(clips, cli):
    flags = f"--config.data.root={clips}", "--workdir", clips / "run"
    cli("train", "--config", "finetune", *flags, fails="configs/video.py")
    (clips / "val/fixations.csv").write_text("video,x,y\n0,40,48\n")
    with pytest.raises(InputError, match="start_ms,duration_ms"):
        read_split(DataSettings(str(clips), 6), "val")
    (clips / "val/fixations.csv").write_text("video;x;y;start_ms;duration_ms\n0;40,5;48;1.152;90\n")
    with pytest.raises(InputError, match=r"point in 1\.152 could mark"):
        read_split(DataSettings(str(clips), 6), "val")


@pytest.mark.slow
def test_training_learns_that_people_watch_what_moves(clips, tmp_path, cli):
    flags = f"--config.data.root={clips}", "--config.data.sigma=6", "--config.train.batch_size=4"
    run = tmp_path / "run"
    cli("train", "--config", "video:gbvs", *flags, "--workdir", run)
    cli("export", run, "--out", tmp_path / "run.safetensors")
    cli("eval", "--ckpt", run, "--model", tmp_path / "run.safetensors", "gbvs", "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["run"]["cc"] > summary["gbvs"]["cc"] + 0.15
    assert summary["run.safetensors"]["cc"] == pytest.approx(summary["run"]["cc"], abs=0.01)
    assert_allclose(*(jaxsal.predict(photo(), model=model) for model in (run, "gbvs")))


def test_lite_prefers_what_moves_and_starts_again_at_a_cut(tmp_path):
    both = lambda t: two_discs(t, 0)[0] if t < 2.05 else photo(SHAPE)
    *before, (time, after) = list(jaxsal.predict_video(animation(tmp_path / "a.mp4", both, 2.2)))
    assert [t for t, _ in before] == pytest.approx(np.arange(11) / 5) and time == pytest.approx(2.1)
    assert before[-1][1][:, :80].sum() > 0.7
    ((_, alone),) = jaxsal.predict_video(animation(tmp_path / "b.mp4", lambda t: photo(SHAPE), 0.1))
    assert correlation(after, alone) > 0.99


def test_a_pan_gives_the_map_of_a_camera_that_stands_still(tmp_path):
    scene = panorama((512, 1024))[140:356]
    window = lambda time: scene[:, round(120 * time) :][:, :384]
    panned, still = (
        list(jaxsal.predict_video(animation(tmp_path / f"{name}.mp4", picture, 3.1)))[-1][1]
        for name, picture in (("pan", window), ("still", lambda _: window(3)))
    )
    assert correlation(panned, still) > 0.8


@pytest.mark.slow
def test_on_the_sphere_a_moving_subject_stands_out_and_the_view_keeps_it(tmp_path, cli):
    longitude = lambda time: (130 + 25 * time + 180) % 360 - 180

    def picture(time):
        pixels = np.roll(panorama((512, 1024)), -round(longitude(time) / 360 * 1024), 1)
        pixels[232:280, 488:536] = photo((48, 48))
        return np.roll(pixels, round(longitude(time) / 360 * 1024), 1)

    source = animation(tmp_path / "a.mp4", picture, 4)
    areas = np.asarray(sphere.area_weights((128, 256)))
    near = lambda time: areas * (spot(longitude(time), 0, (128, 256), 20) > 0.6)
    shares = [(density * near(time)).sum() for time, density in jaxsal.predict_video(source)]
    assert len(shares) == 20
    still = (jaxsal.predict(picture(2), sphere_width=256) * near(2)).sum()
    assert np.median(shares) > 2 * still
    cli("views", source, "--out", tmp_path)
    seconds, yaw = (table(tmp_path / "a.path.csv", column) for column in ("seconds", "yaw"))
    assert (abs((yaw - longitude(seconds) + 180) % 360 - 180) < 35).mean() > 0.8
