"""Where the shipped models, recipes and activation ranges are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds these folders inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent

MODELS = _ROOT / "models"
RECIPES = MODELS / "recipes"
CALIBRATION = _ROOT / "calibration"

DEFAULT_EMBEDDER = "small"
DEFAULT_DETECTOR = "detector"


def shipped_models() -> list[str]:
    return sorted(manifest.parent.name for manifest in MODELS.glob("*/manifest.json"))
