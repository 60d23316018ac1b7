"""Opening models and judges, and running them without torch."""

import os

# ONNX Runtime's official builds send usage events over the network unless this is set before they are loaded.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
