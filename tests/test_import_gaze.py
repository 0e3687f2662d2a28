"""`jaxsal import-gaze`. Every export here is synthetic, and made from known points."""

import csv
import json
import runpy

import imageio.v3 as iio
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxsal.data import read_split
from jaxsal.data.synthetic import render
from jaxsal.io.cache import cache_folder
from tests.helpers import CONFIGS, contents, panorama, photo

POINTS = np.array([[40.0, 30], [200, 100], [310, 230], [160, 120]])  # On a 320×240 image.
FRACTIONS = POINTS / (320, 240)
ON_SCREEN = POINTS * 4.5 + (240, 0)  # Fitted to 1920×1080.
ANGLES = np.array([[-170.0, 10], [30, -20], [100, 45], [179, 0]])


@pytest.fixture
def study(tmp_path, cli):
    """Import one table beside a photograph and a panorama, and give back the rows written."""
    (tmp_path / "images").mkdir()
    iio.imwrite(tmp_path / "images/cat.jpg", photo())
    iio.imwrite(tmp_path / "images/square.jpg", panorama())

    def run(header, rows, *flags, name="gaze.csv", separator=",", encoding="utf-8", fails=None):
        lines = [header.split(","), *rows]
        text = "".join(separator.join(map(str, line)) + "\n" for line in lines)
        (tmp_path / name).write_text(text, encoding)
        words = "--images", tmp_path / "images", "--out", tmp_path / "out"
        cli("import-gaze", tmp_path / name, *words, *flags, fails=fails)
        if fails:
            assert not (tmp_path / "out/fixations.csv").exists()
            return None
        with (tmp_path / "out/fixations.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    run.counts = lambda: json.loads((tmp_path / "out/import.json").read_text())["counts"]
    return run


def points_of(rows):
    axes = ("x", "y") if "x" in rows[0] else ("longitude", "latitude")
    return np.array([[float(row[axis]) for axis in axes] for row in rows])


def unity(angles):
    yaw, pitch = np.radians(angles).T
    return np.column_stack(
        [np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)]
    )


def unity_turn(angles):
    """Quaternions (x, y, z, w) of a turn about y after one about x, which looks down."""
    (cy, cp), (sy, sp) = (f(np.radians(angles * (1, -1)).T / 2) for f in (np.cos, np.sin))
    return np.column_stack([cy * sp, sy * cp, -sy * sp, cy * cp])


@pytest.mark.parametrize(
    ("points", "flags"),
    [
        (POINTS, ""),
        (ON_SCREEN, "--screen 1920x1080"),
        (ON_SCREEN * (1, -1) + (0, 1080), "--screen 1920x1080 --origin bottom-left"),
        ((ON_SCREEN - (960, 540)) * (1, -1), "--screen 1920x1080 --origin center"),
        (ON_SCREEN / (1920, 1080), "--screen 1920x1080 --units normalized"),
        (ON_SCREEN[:, ::-1], "--screen 1920x1080 --swap-axes"),
        (100 * FRACTIONS, "--units percent"),
        (POINTS + np.array([800, 420]), "--screen 1920x1080 --placement actual"),
        (POINTS + np.array([800, 420]), "--screen 1920x1080 --placement shrink"),
        (6 * POINTS - (0, 180), "--screen 1920x1080 --placement fill"),
        (FRACTIONS * (1920, 1080), "--screen 1920x1080 --placement stretch"),
        (2 * POINTS + (100, 50), "--placement 100,50,640,480"),
    ],
)
def test_every_placement_gives_the_images_own_pixels(study, points, flags):
    columns = "image=Stim,observer=Who,x=Gaze X,y=Gaze Y"
    rows = [("CAT.JPG", "=ann", *point) for point in points]
    found = study("stim,who,gaze x [px],gaze y [px]", rows, "--columns", columns, *flags.split())
    assert_allclose(points_of(found), POINTS, atol=2e-3)
    assert {(row["image"], row["observer"]) for row in found} == {("cat.jpg", "'=ann")}


def test_a_tobii_export_places_itself_and_each_fixation_counts_once(study):
    header = (
        "Recording timestamp [μs],Participant name,Presented Media name,Presented Media width,"
        "Presented Media height,Presented Media position X (DACSpx),Presented Media position Y "
        "(DACSpx),Eye movement type,Gaze event duration,Eye movement type index,Fixation point X,"
        "Fixation point Y"
    )
    shown = 640, 480, 100, 50
    rows = [(0, "p", "", "", "", "", "", "Fixation", 90, 1, 5, 5)]
    rows += [(1, "p", "cross.png", *shown, "Fixation", 90, 2, 5, 5)]
    for index, point in enumerate([*(2 * POINTS + (100, 50)), (20, 20)]):
        start = 1000 + 250_000 * index
        rows += [
            (start + t, "p", "cat.jpg", *shown, "Fixation", 200, index + 3, *point) for t in (0, 9)
        ]
        rows += [(start + 99, "p", "cat.jpg", *shown, "Saccade", 30, index, "", "")]
    found = study(header, rows, separator="\t")
    assert_allclose(points_of(found), POINTS)
    assert [(row["start_ms"], row["duration_ms"]) for row in found[:2]] == [
        ("0", "200"),
        ("250", "200"),
    ]
    assert study.counts() == {
        "rows read": 17,
        "dropped: rows while no image was shown": 1,
        "dropped: rows on other stimuli (cross.png)": 1,
        "dropped: rows that are not fixations": 5,
        "merged: further rows of one fixation": 5,
        "dropped: fixations outside their image": 1,
    }


def test_tobiis_fractions_are_of_the_image_with_or_without_a_screen(study):
    header = "Presented Stimulus name,Fixation point X [MCS norm],Fixation point Y [MCS norm]"
    rows = [("cat", *(f"{v:.6f}".replace(".", ",") for v in point)) for point in FRACTIONS]
    for flags in ((), ("--screen", "1920x1080")):
        assert_allclose(points_of(study(header, rows, *flags, separator="\t")), POINTS, atol=2e-3)


def test_an_eyelink_report_needs_its_screen_and_names_its_image_anywhere(study):
    header = (
        "RECORDING_SESSION_LABEL,TRIAL_INDEX,pic,CURRENT_FIX_DURATION,CURRENT_FIX_X,CURRENT_FIX_Y"
    )
    rows = [("s1", 1, r"library\cat.jpg", 180, *point) for point in [*ON_SCREEN, (".", ".")]]
    saved = {"name": "report.xls", "separator": "\t", "encoding": "utf-16"}
    study(header, rows, **saved, fails="give its size, as in --screen")
    found = study(header, rows, "--screen", "1920x1080", **saved)
    assert_allclose(points_of(found), POINTS)
    # One degree is 1920 / 37 pixels of the screen, where the image was 4.5 times its size.
    assert float(found[0]["blur_sigma"]) == pytest.approx(1920 / 37 / 4.5, abs=0.01)


def test_pupil_core_counts_from_below_and_pupil_cloud_from_above(study):
    header = "world_index,fixation_id,start_timestamp,duration,norm_pos_x,norm_pos_y,on_surf"
    rows = [
        (i, i, i / 2, 300, x + shift, 1 - y, True)
        for i, (x, y) in enumerate(FRACTIONS)
        for shift in (-0.01, 0, 0.01)
    ]
    found = study(
        header, [*rows, (9, 9, 9, 300, 1.4, 0.5, False)], name="fixations_on_surface_cat.csv"
    )
    assert_allclose(points_of(found), POINTS, atol=2e-3)
    assert found[1]["start_ms"] == "500"
    header = (
        "duration [ms],fixation detected on surface,fixation x [normalized],fixation y [normalized]"
    )
    rows = [(200, True, *point) for point in FRACTIONS]
    assert_allclose(points_of(study(header, rows, name="cat.csv")), POINTS, atol=2e-3)


def test_the_toolboxs_fixation_list_has_an_observer_for_each_count(study):
    fractions = ANGLES / (360, -180) + 0.5
    rows = [(index % 2, *point, 300 * (index % 2)) for index, point in enumerate(fractions)]
    found = study("# Fix_index, long_Gaze, lat_Gaze, Fix_time_start", rows, name="square_fix.csv")
    assert_allclose(points_of(found), ANGLES, atol=2e-3)
    assert len({row["observer"] for row in found}) == 2


@pytest.mark.parametrize(
    ("values", "columns", "flags"),
    [
        (ANGLES, "yaw=a,pitch=b", ""),
        (ANGLES * (1, -1) % 360, "yaw=a,pitch=b", "--flip pitch"),
        (np.radians(ANGLES + np.array([180, 0])), "yaw=a,pitch=b", "--units radians --turn 180"),
        (3 * unity(ANGLES), "direction=a:b:c", ""),
        (unity(ANGLES) * (1, 1, -1), "direction=a:b:c", "--axes openxr"),
        (unity(ANGLES)[:, [2, 0, 1]], "direction=a:b:c", "--axes unreal"),
        (unity_turn(ANGLES), "quaternion=a:b:c:d", ""),
        (unity_turn(ANGLES) * (-1, -1, 1, 1), "quaternion=a:b:c:d", "--axes openxr"),
        (
            np.hstack([unity_turn(ANGLES * (1, 0) - (20, 0)), unity(ANGLES * (0, 1) + (20, 0))]),
            "quaternion=a:b:c:d,direction=e:f:g",
            "",
        ),
    ],
)
def test_headsets_angles_vectors_and_quaternions_agree(study, values, columns, flags):
    header = ",".join(["image", *"abcdefg"[: values.shape[1]]])
    found = study(
        header, [("square", *row) for row in values], "--columns", columns, *flags.split()
    )
    assert_allclose(points_of(found), ANGLES, atol=2e-3)


def samples(points, rate, noise, held=0.3):
    """Each point is held, and 40 ms of saccade lead to the next."""
    times = np.arange(0, len(points) * (held + 0.04) - 0.04, 1 / rate)
    knots = np.ravel([(i * (held + 0.04), i * (held + 0.04) + held) for i in range(len(points))])
    path = np.column_stack([np.interp(times, knots, axis.repeat(2)) for axis in points.T])
    return times, path + np.random.default_rng(0).normal(0, noise, path.shape)


@pytest.mark.parametrize(("rate", "unit"), [(30, 1), (60, 1e3), (120, 1e9), (1000, 1e6)])
def test_raw_samples_of_two_eyes_become_fixations_at_any_rate(study, rate, unit):
    pytest.importorskip("pymovements")
    times, path = samples(ON_SCREEN, rate, 10)
    rows = [("cat", t * unit, x - 9, x + 9, y, 0.9) for t, (x, y) in zip(times, path, strict=True)]
    rows[4] = (*rows[4][:2], 3000, 3000, 3000, 0.1)
    flags = "--columns", "x=left+right,validity=confidence", "--screen", "1920x1080"
    found = study("image,time,left,right,y,confidence", rows, *flags)
    assert_allclose(points_of(found), POINTS, atol=2)
    assert_allclose([float(row["duration_ms"]) for row in found], 300, atol=30 + 2000 / rate)
    assert f"samples at {rate} Hz, grouped into fixations" in study.counts()
    assert (
        len(study("image,time,left,right,y,confidence", rows, *flags, "--keep-samples"))
        == len(rows) - 1
    )


def test_the_toolboxs_raw_samples_land_where_its_own_formulas_put_them(study):
    pytest.importorskip("pymovements")
    times, path = samples(ANGLES, 120, 0.1)
    eyes = [f"{eye}EyeDirection.{axis}" for eye in ("left", "right") for axis in "xyz"]
    header = ",".join(["OcutimeStamp", *(f"cameraRotation.{axis}" for axis in "xyzw"), *eyes])
    rows = [
        (1e6 * t, *turn, 0, 0, 1, *["NaN"] * 3)
        for t, turn in zip(times, unity_turn(path), strict=True)
    ]
    x, y, z = unity(ANGLES).T
    expected = (np.arctan2(x, -z) / (2 * np.pi) - 0.25) % 1, 0.5 - np.arcsin(y) / np.pi
    found = points_of(study(header, rows, name="square.csv"))
    assert_allclose(found, (np.transpose(expected) - 0.5) * (360, -180), atol=0.2)


def test_samples_without_noise_are_samples_too(study):
    pytest.importorskip("pymovements")
    rows = [("cat", 10 * index, *point) for index, point in enumerate(POINTS.repeat(30, 0))]
    assert_allclose(points_of(study("image,time,x,y", rows)), POINTS)


def test_an_observers_number_is_not_taken_for_an_images(study, tmp_path):
    iio.imwrite(tmp_path / "images/1.jpg", photo())
    study("x,y", POINTS, name="person_1.csv", fails="does not say which image")
    assert study("x,y", POINTS, name="on_surface_1.csv")[0]["image"] == "1.jpg"


def test_fixations_with_only_their_starts_are_not_taken_for_samples(study):
    rows = [("cat", 0.6 * index, *point) for index, point in enumerate(POINTS)]
    assert_allclose(points_of(study("image,time,x,y", rows)), POINTS)


@pytest.mark.parametrize(
    ("header", "rows", "flags", "message"),
    [
        ("a,b", [(1, 2)], "", "name its columns, as in --columns x=NAME,y=NAME (it has: a, b)"),
        ("a,b", [(1, 2)], "--columns x=a,y=c", "has no column 'c'"),
        ("a,b", [(1, 2)], "--columns z=a", "no role 'z'"),
        ("x,y", POINTS, "", "does not say which image was shown"),
        ("image,x,y", [("dog", 1, 2)], "", "names none of the images; it names dog"),
        ("image,x,y", [("cat", 9, "oops")], "", "line 2: 'oops' is not a number"),
        ("image,x,y", [("cat", *p) for p in FRACTIONS], "", "--units fraction"),
        ("image,x,y", [("cat", *p) for p in ON_SCREEN], "", "most points lie outside"),
        ("image,x,y,validity", [("cat", 5, 5, v) for v in (0, 4)], "", "good values with --valid"),
        ("image,x,y,validity", [("cat", 5, 5, v) for v in (0, 0, 1)], "", "most points invalid"),
        ("image,yaw,pitch", [("square", *p) for p in np.radians(ANGLES)], "", "look like radians"),
        ("image,yaw,pitch", [("square", 20, 140)], "", "beyond ±90°"),
        ("image,x,y", [("cat", "", "")], "", "no fixation is left: 1 rows read; 1 dropped: lost"),
    ],
)
def test_what_cannot_be_read_is_refused_in_one_line(study, header, rows, flags, message):
    study(header, rows, *flags.split(), fails=message)


def test_an_import_replaces_only_its_own_files(study, tmp_path):
    rows = [("cat", *point) for point in POINTS]
    study("image,x,y", rows)
    assert len(study("image,x,y", rows[:2])) == 2
    (tmp_path / "out/fixations.csv").write_text("mine")
    before = contents(tmp_path / "out")
    with pytest.raises(AssertionError, match="not an earlier output"):
        study("image,x,y", rows)
    assert contents(tmp_path / "out") == before


@pytest.fixture
def export(tmp_path):
    write = runpy.run_path(str(CONFIGS.parent / "examples/synthetic_export.py"))["write_export"]
    words = "import-gaze", tmp_path / "gaze.tsv", "--images", tmp_path / "images", "--screen"
    return write(tmp_path), (*words, "1920x1080", "--out", tmp_path / "study")


def test_the_manuals_export_becomes_a_data_set_that_needs_no_sigma(export, cli, tmp_path):
    points, words = export
    assert "720 fixations of 6 observers on 15 images" in cli(*words)
    for example in read_split(tmp_path / "study", "all").examples:
        expected = np.vstack([points[example.name][observer::6] for observer in range(6)])
        assert_allclose(example.fixations, expected, atol=0.1)
        assert len(set(example.observers)) == 6 and example.truth().any()
    assert iio.imread(tmp_path / "study/contact-sheet.jpg").shape == (1280, 1600, 3)


@pytest.mark.parametrize("wrong", ["--origin bottom-left", "--origin top-right"])
def test_flipped_gaze_stops_importing_scoring_and_training(export, cli, tmp_path, wrong):
    words, study = (*export[1], *wrong.split()), tmp_path / "study"
    cli(*words, fails="clearly better with --origin top-left;")
    assert not (study / "fixations.csv").exists()
    cli(*words, "--no-alignment-check")
    cli("eval", "--model", "bms", "--data", study, fails=f"clearly better with {wrong};")
    flags = f"--config.data.root={study}", "--workdir", tmp_path / "run"
    cli("train", "--config", "finetune", *flags, fails=f"clearly better with {wrong};")


@pytest.mark.slow
def test_a_turned_sphere_is_noticed(tmp_path, cli):
    rng, rows = np.random.default_rng(0), ["image,yaw,pitch"]
    for name in "abcd":
        image, target = render("sphere", rng)
        iio.imwrite(tmp_path / f"{name}.png", image)
        drawn = np.divmod(rng.choice(target.size, 60, p=(target / target.sum()).ravel()), 512)
        rows += [
            f"{name},{x * 360 / 512},{90 - y * 180 / 256}" for y, x in zip(*drawn, strict=True)
        ]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    words = "import-gaze", tmp_path / "log.csv", "--images", tmp_path, "--out", tmp_path / "out"
    cli(*words, fails="clearly better with --flip none --turn 180;")
    cli(*words, "--turn", 180)


@pytest.mark.slow
def test_folds_score_each_image_by_a_run_that_never_saw_it(export, cli, tmp_path):
    from jaxsal import predict
    from jaxsal.checkpoints import load_model
    from jaxsal.data.leaks import unknown_to

    cli(*export[1])
    run, study = tmp_path / "run", tmp_path / "study"
    flags = f"--config.data.root={study}", "--config.train.epochs=3", "--workdir", run
    out = cli("train", "--config", "finetune", "--folds", 3, *flags)
    summary = json.loads((run / "3-folds/summary.json").read_text())
    gain = summary["differences"]["trained - lite-0.3"]["kld"]
    assert summary["images"] == 15 and gain["high"] < 0 and gain["p_holm"] < 0.05
    assert "3-fold cross-validation" in " ".join(out.split()) and "chose" not in out

    examples, unseen = read_split(study, "all").examples, {}
    for number in "123":
        model = load_model(run / "3-folds" / number)
        known = model.training_images + model.validation_images
        unseen |= {example.name: (example, model) for example in unknown_to(examples, known)}
    with (run / "3-folds/scores.csv").open() as file:
        for row in csv.DictReader(file):
            example, model = unseen[row["image"]]
            cc = np.corrcoef(predict(example.image, model=model).ravel(), example.truth().ravel())[
                0, 1
            ]
            assert float(row["cc"]) == pytest.approx(cc, abs=1e-4)
    # Mirror images have a folder of their own, and the folds add none.
    prepared = cache_folder().glob(f"prepared/*/{examples[0].checksum}.*")
    assert len(list(prepared)) == 2
    said = " ".join(cli("eval", "--ckpt", run, "--split", "all", "--out", tmp_path / "o").split())
    assert "of them chose a model's epoch" in said
