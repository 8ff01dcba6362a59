"""The parts of the release."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CLIENT = Path("client/python")
