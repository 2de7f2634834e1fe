"""Draw the ratios that `run.py --json` kept: `chart.py RATIOS.json CHART.svg`. Needs matplotlib."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from inputs import TITLES

_LABELS = ("eager against PyTorch", "fused against torch.compile")


def main() -> None:
    ratios = json.loads(Path(sys.argv[1]).read_text())["ratios"]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
    for shift, label in zip((-0.2, 0.2), _LABELS, strict=True):
        values = [found[label] for found in ratios.values()]
        bars = axes.barh(np.arange(len(values)) + shift, values, 0.4, label=label)
        axes.bar_label(bars, fmt="%.2f", padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(ratios)), [TITLES[name] for name in ratios])
    axes.set(xlabel="speed of ms2torch, as a multiple of the twin's")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.legend(loc="lower right")
    figure.savefig(sys.argv[2], metadata={"Date": None})


if __name__ == "__main__":
    main()
