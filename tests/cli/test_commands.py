import json
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from scenery import LEFT, RIGHT, command, edgereid, refusal, write_image

from edge_reid.media.sources import open_source
from edge_reid.runtime.bundle import Bundle
from edge_reid.shipped import DEFAULT_EMBEDDER
from scripts.environment import ROOT


def test_help_loads_nothing_heavy():
    program = "import sys, edge_reid.cli; print({'numpy', 'cv2', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_run_writes_all_three_outputs(clip, tmp_path):
    outputs = ["--jsonl", "-", "--mot", tmp_path / "out.txt", "--video", tmp_path / "out.mp4"]
    result = edgereid("run", clip, "--seconds", 2, "--follow-track", 1, *outputs)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["frame"], line["time"]) for line in lines] == [(n + 1, n / 10) for n in range(20)]
    assert list(lines[-1]["people"][0]) == [
        "box",
        "score",
        "track_id",
        "person_id",
        "name",
        "similarity",
    ]
    assert lines[3]["target"]["visible"]
    assert sum(event["kind"] == "arrived" for line in lines for event in line["events"]) >= 3
    settled = sum(person["person_id"] is not None for line in lines for person in line["people"])
    assert len(np.loadtxt(tmp_path / "out.txt", delimiter=",")) == settled
    assert len(list(open_source(str(tmp_path / "out.mp4")))) == 20
    assert all(stage in result.stderr for stage in ("20 frames", "detect", "embed", "track"))


def test_ctrl_c_leaves_whole_files(clip, tmp_path):
    words = command("run", clip, "--jsonl", "-", "--video", tmp_path / "out.mp4")
    with subprocess.Popen(words, stdout=subprocess.PIPE) as run:
        lines = [run.stdout.readline()]
        run.send_signal(signal.SIGINT)
        lines += run.stdout.readlines()
    assert run.returncode == 0
    assert json.loads(lines[-1])["frame"] == len(list(open_source(str(tmp_path / "out.mp4")))) < 795


def test_enrolling_from_a_video_asks_who_and_then_finds_them(clip, frames, tmp_path):
    gallery = ["--gallery", tmp_path / "people.db"]
    assert "--track 1" in refusal("enroll", "Ana", clip, "--seconds", 2, *gallery)
    assert not (tmp_path / "people.db").exists()
    edgereid("enroll", "Ana", clip, "--seconds", 2, "--box", "252,219,285,308", *gallery)
    picture = write_image(tmp_path / "données" / "访客 1.png", frames[10])
    answers = json.loads(edgereid("identify", picture, "--json", *gallery).stdout)
    assert len(answers) >= 3 and list(answers[0]) == ["image", "box", "name", "similarity"]
    assert [answer["box"][0] < 400 for answer in answers if answer["name"] == "Ana"] == [True]
    assert "Ana identified" in edgereid("run", clip, "--seconds", 2, *gallery).stdout
    assert "--box" in refusal("enroll", "Bo", picture, *gallery)


def test_managing_a_gallery(people_folder, tmp_path):
    gallery, other = ["--gallery", tmp_path / "people.db"], ["--gallery", tmp_path / "other.db"]
    for number, name in enumerate(["Ana", "Bo", "Cy"]):
        edgereid("enroll", name, people_folder / f"person {number}", "--crops", *gallery)
    for words in (
        ["rename", "Ana", "Anna"],
        ["merge", "Bo", "Anna"],
        ["remove", "Cy"],
        ["export", tmp_path / "copy.db"],
    ):
        edgereid("gallery", *words, *gallery)
    edgereid("gallery", "import", tmp_path / "copy.db", *other)
    (entry,) = json.loads(edgereid("gallery", "list", "--json", *other).stdout)
    assert (entry["name"], entry["looks"]) == ("Anna", 2)
    assert (
        ": Anna"
        in edgereid("identify", people_folder / "person 1" / "0.png", "--crops", *other).stdout
    )


def test_given_detections_are_tracked_and_scored(cast, tmp_path):
    lines = []
    for number in range(1, 21):
        write_image(tmp_path / "img1" / f"{number}.jpg", cast.scene({0: LEFT, 1: RIGHT}, number))
        lines += [
            f"{number},{person},{box[0]},{box[1]},60,150,1,-1,-1,-1\n"
            for person, box in ((1, LEFT), (2, RIGHT))
        ]
    (tmp_path / "gt").mkdir()
    (tmp_path / "gt" / "gt.txt").write_text("".join(lines))
    edgereid(
        "run", tmp_path, "--detector", tmp_path / "gt" / "gt.txt", "--mot", tmp_path / "out.txt"
    )
    assert (
        json.loads(edgereid("eval", tmp_path, "--results", tmp_path / "out.txt", "--json").stdout)[
            "IDF1"
        ]
        > 90
    )
    assert json.loads(edgereid("eval", tmp_path, "--json").stdout)["IDF1"] > 60
    assert json.loads(edgereid("eval", tmp_path, "--task", "detection", "--json").stdout)["AP"] > 60


def test_calibrating_saves_thresholds_or_says_that_none_works(people_folder, cast, tmp_path):
    bundle = tmp_path / "bundles" / DEFAULT_EMBEDDER
    edgereid(
        "calibrate", people_folder, "--false-match-rate", 0.05, "--plot", "p.png", cwd=tmp_path
    )
    strangers = Bundle.open(bundle).manifest.strangers
    assert (strangers.people, strangers.false_match_rate) == (12, 0.05)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    scores = json.loads(
        edgereid("eval", people_folder, "--task", "open-set", "--model", bundle, "--json").stdout
    )
    assert scores["strangers_named"] < 20 and scores["enrolled_found"] > 80

    for shot in range(60):
        write_image(tmp_path / "alike" / str(shot % 10) / f"{shot}.png", cast.crop(0, shot))
    assert "no threshold works" in refusal("calibrate", tmp_path / "alike", "--model", bundle)
    assert Bundle.open(bundle).manifest.strangers == strangers


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run missing.mp4", "missing.mp4: no such file"),
        ("run empty", "no images"),
        ("run broken.jpg", "broken.jpg: not a readable image"),
        ("run broken.mp4", "broken.mp4: not a readable video"),
        ("run notes.txt", "notes.txt: not a readable video"),
        ("run good.png --model empty", "neither a bundle"),
        ("run good.png --detector nano", "wanted the detector"),
        ("run good.png --engine tensorflow", "unknown engine"),
        ("run good.png --gallery typo.db", "no such gallery"),
        ("run good.png --jsonl good.png", "would be written over"),
        ("run good.png --jsonl empty", "empty: Is a directory"),
        ("run good.png --video out.gif", "must end in"),
        ("enroll Ana good.png --gallery people.db", "nobody found"),
        ("enroll Ana broken.jpg --crops --gallery people.db", "not a readable image"),
        ("export missing", "no such file"),
        ("export broken.jpg", "damaged checkpoint"),
        ("eval empty", "no images"),
        ("train empty", "no images"),
        ("export --target pi3", "unknown target"),
        ("run good.png --view --listen a/b", "--listen is HOST"),
        ("collect good.png --out .", "holds something other"),
        ("report notes.txt", "not a result of edgereid bench"),
    ],
)
def test_bad_input_gives_one_line(tmp_path, words, message):
    (tmp_path / "empty").mkdir()
    for name in ("broken.jpg", "broken.mp4", "notes.txt"):
        (tmp_path / name).write_text("not what it seems\n" * 99)
    write_image(tmp_path / "good.png", np.zeros((64, 64, 3), np.uint8))
    assert message in refusal(*words.split(), cwd=tmp_path)


def test_the_wheel_holds_all_that_a_run_and_an_export_need(clip, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 40e6
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    where = "import edge_reid.shipped as s; print(s.MODELS)"
    assert str(tmp_path) in subprocess.check_output(
        [sys.executable, "-c", where], cwd=tmp_path / "site", text=True
    )
    edgereid("export", "--int8", cwd=tmp_path / "site")
    result = subprocess.run(
        [sys.executable, ROOT / "examples" / "find_again.py", clip, "."],
        cwd=tmp_path / "site",
        capture_output=True,
        text=True,
    )
    assert "found Ana" in result.stdout, result.stderr
