"""ResNet-50 on a photograph, with superpixels as groups. Downloads the model (100 MB) once."""

import argparse

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from skimage import data, segmentation, transform
from transformers import AutoModelForImageClassification

import butfor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--samples", type=int, default=64)
parser.add_argument("-o", "--output", default="resnet.png")
options = parser.parse_args()

SHAPE = (224, 224, 3)
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])  # ImageNet's

model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50").requires_grad_(False)
classes = [model.config.id2label[n].split(",")[0] for n in range(model.config.num_labels)]
photo = transform.resize(data.chelsea()[:, 75:375], SHAPE)
superpixels = segmentation.slic(photo, n_segments=16, compactness=20, start_label=0)


def logits(rows: NDArray[np.float64]) -> object:
    batch = torch.tensor((rows.reshape(-1, *SHAPE) - MEAN) / DEVIATION, dtype=torch.float32)
    return model(batch.permute(0, 3, 1, 2)).logits


owner = superpixels.repeat(3)  # of each number in the flattened photograph
result = butfor.explain(
    logits,
    photo,
    [butfor.Feature(f"number {n}", [0, 1]) for n in range(photo.size)],
    groups={f"superpixel {n}": np.flatnonzero(owner == n) for n in np.unique(owner)},
    background=np.broadcast_to(MEAN, SHAPE).ravel(),
    temperature=1,  # explain a draw from the softmax, not only the top class
    methods=["distributional"],
    samples=options.samples,
    counterfactuals=False,
)

rival, seen = np.argsort(result.outputs)[-2:]
print(f"It sees {classes[seen]}, then {classes[rival]} ({result.evaluations:,} evaluations).")
for player in result.ranking("distributional")[:3]:
    low, high = (end[player] for end in result.interval("distributional"))
    without, with_, chance = result.top_transitions(player, 1)[0]
    print(
        f"{result.names[player]}: importance {result.scores['distributional'][player]:.2f} "
        f"({low:.2f} to {high:.2f}); turns {classes[without]} into {classes[with_]} ({chance:.3f})"
    )

maps = {
    "importance": result.scores["distributional"],
    f"turns {classes[rival]} into {classes[seen]}": result.why_not(rival),
    f"turns {classes[seen]} into {classes[rival]}": result.why_not(seen, chosen=rival),
}
figure = Figure(figsize=(11, 2.6), layout="constrained")
first, *panels = figure.subplots(1, 4, subplot_kw={"xticks": [], "yticks": []})
first.imshow(segmentation.mark_boundaries(photo, superpixels))
for number in np.unique(superpixels):
    y, x = np.argwhere(superpixels == number).mean(axis=0)
    first.text(x, y, number, color="white", ha="center", va="center")
for panel, (title, scores) in zip(panels, maps.items(), strict=True):
    heat = np.zeros(photo.size)
    for members, score in zip(result.members, scores, strict=True):
        heat[list(members)] = score
    panel.imshow(photo.mean(axis=2), cmap="gray")
    shown = panel.imshow(heat.reshape(SHAPE)[..., 0], "Reds", vmin=0, alpha=0.7)
    figure.colorbar(shown, shrink=0.8)
    panel.set_title(title, fontsize=10)
figure.savefig(options.output)
print(f"Wrote {options.output}")
