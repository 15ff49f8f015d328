import os

import pytest
from hypothesis import settings
from scenery import Cast, write_image
from servers import Postgres, find_tool

from edge_reid import Detector, Embedder, Gallery, Pipeline
from edge_reid.media.sources import open_source
from scripts.sample_clip import sample_clip

# torch's threads spin while they wait, which all but stops a test on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_home(clip, tmp_path_factory):
    """The tests leave the user's saved choices, fleet copies and compiled graphs alone."""
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        os.environ[name] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def clip():
    return sample_clip()


@pytest.fixture(scope="session")
def frames(clip):
    """The first six seconds of the clip."""
    return [frame.image for frame in open_source(str(clip)).until(6)]


@pytest.fixture(scope="session")
def embedder():
    return Embedder()


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture(scope="session")
def cast(frames):
    return Cast(frames[0])


@pytest.fixture
def gallery(embedder):
    return Gallery(embedder=embedder)


@pytest.fixture
def pipeline(gallery, detector):
    return Pipeline(gallery=gallery, detector=detector)


@pytest.fixture(scope="session")
def people_folder(cast, tmp_path_factory):
    """A folder for each of twelve people, with eight crops in each."""
    root = tmp_path_factory.mktemp("people")
    for person in range(12):
        for shot, crop in enumerate(cast.crops(person, 8)):
            write_image(root / f"person {person}" / f"{shot}.png", crop)
    return root


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def tool():
    return find_tool
