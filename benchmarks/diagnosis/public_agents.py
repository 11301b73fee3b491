"""Counts the false findings of `butfor check` on other people's sound agents.

    python public_agents.py FOLDER [NAME ...]

FOLDER holds runs of the RL Zoo as ALGORITHM/RUN, and may hold pong/model.80.tar from baby-a3c and
doorkey/status.pt from intentional-sequence-xai.
"""

import argparse
import time
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

import butfor


class Pong(nn.Module):
    def __init__(self):
        super().__init__()
        for n in range(1, 5):
            setattr(self, f"conv{n}", nn.Conv2d(1 if n == 1 else 32, 32, 3, 2, 1))
        self.gru = nn.GRUCell(800, 256)
        self.critic_linear, self.actor_linear = nn.Linear(256, 1), nn.Linear(256, 6)

    def forward(self, screens, state):
        x = screens[:, 35:195].mean(3)[:, None]
        low, high = x.amin((2, 3), True), x.amax((2, 3), True)
        x = F.avg_pool2d((x - low) / (high - low).clamp(1), 2)
        for conv in self.conv1, self.conv2, self.conv3, self.conv4:
            x = F.elu(conv(x))
        state = self.gru(x.flatten(1), state)
        return self.actor_linear(state), state


class DoorKey(nn.Module):
    def __init__(self):
        super().__init__()
        self.image_conv = nn.Sequential(
            *(nn.Conv2d(3, 16, 2), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(16, 32, 2), nn.ReLU(), nn.Conv2d(32, 64, 2), nn.ReLU()),
        )
        self.actor = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 7))

    def forward(self, images):
        return self.actor(
            self.image_conv(images.float().transpose(1, 3).transpose(2, 3)).flatten(1)
        )


def set_ups(folder):
    for run in sorted(folder.glob("*/*-v*_*")):
        yield f"{run.parent.name}/{run.name}", None, str(run), {}
    if (file := folder / "pong" / "model.80.tar").exists():
        (agent := Pong()).load_state_dict(torch.load(file, weights_only=True))
        options = {"frameskip": 3, "repeat_action_probability": 0}
        yield "pong", agent, "ALE/Pong-v5", {"env_options": options}
    if (file := folder / "doorkey" / "status.pt").exists():
        weights = torch.load(file, weights_only=True, map_location="cpu")["model_state"]
        (agent := DoorKey()).load_state_dict(weights, strict=False)
        keywords = {"wrappers": ["minigrid.wrappers.ImgObsWrapper"], "temperature": 1.0}
        yield "doorkey", agent, "minigrid:MiniGrid-DoorKey-5x5-v0", keywords


def main():
    parser = argparse.ArgumentParser(description="Check each agent, and list what is found.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only the agents whose names hold one of these")
    parser.add_argument("--verbose", action="store_true", help="print each whole diagnosis")
    arguments = parser.parse_args()
    for name, agent, env, keywords in set_ups(arguments.folder):
        if not arguments.names or any(part in name for part in arguments.names):
            began = time.process_time()
            found = butfor.check(agent, env, **keywords)
            kinds = [one.kind for one in found.findings] or ["no finding"]
            print(f"{name:28} {time.process_time() - began:4.0f} s", *kinds, flush=True)
            if arguments.verbose:
                print(found, end="\n\n", flush=True)


if __name__ == "__main__":
    main()
