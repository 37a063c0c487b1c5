"""Side-by-side timings. They run from a checkout, with or without personarig installed."""

import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT / "workflow_scripts"))
