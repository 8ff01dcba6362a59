"""The parts of the release."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ["TILEWISE_PREFIX"]).resolve()
