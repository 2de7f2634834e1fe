"""mindrl's quick start, DQN on CartPole, and its learner beside the same steps in PyTorch.

    pip install --no-deps mindspore-rl==0.7.0
    pip install gym==0.26.2 matplotlib pyyaml astor
    git clone https://github.com/mindspore-lab/mindrl
    ms2torch run --api 2.1 tests/long/libraries/run_mindrl.py mindrl

The checkout's example/dqn/train.py runs unmodified, and its loss must fall. Then the learner takes
five steps on fixed transitions, and its losses and weights are compared with PyTorch's.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np
import torch
from mindspore_rl.algorithm.dqn.dqn import DQNLearner
from mindspore_rl.network import FullyConnectedNet

GAMMA, RATE, EPISODES = 0.99, 0.001, 12


def run_example(checkout):
    example = checkout.resolve() / "example"
    command = [sys.executable, "-m", "ms2torch", "run", example / "dqn/train.py"]
    command += [f"--episode={EPISODES}", f"--env_yaml={example / 'env_yaml/CartPole-v0.yaml'}"]
    with tempfile.TemporaryDirectory() as folder:
        said = subprocess.check_output(command, cwd=folder, text=True)
    losses = [float(loss) for loss in re.findall(r"loss is ([^,]+),", said)]
    print(f"train.py: {len(losses)} episodes, with a loss from {losses[0]} to {losses[-1]}")
    assert len(losses) == EPISODES and losses[-1] < losses[0] / 2 and "Evaluate" in said


def copied(net):
    return [torch.tensor(p.asnumpy(), requires_grad=True) for p in net.get_parameters()]


def values(weights, states):
    return (states @ weights[0].T + weights[1]).relu() @ weights[2].T + weights[3]


def compare_learner():
    ms.set_context(mode=ms.GRAPH_MODE)
    nets = {name: FullyConnectedNet(4, 100, 2) for name in ("policy_network", "target_network")}
    policy, target = map(copied, nets.values())
    learner, optimizer = DQNLearner({**nets, "gamma": GAMMA, "lr": RATE}), torch.optim.Adam(policy)
    torch.manual_seed(0)
    for step in range(1, 6):
        before, after = torch.randn(2, 64, 4)
        actions, rewards = torch.randint(2, (64, 1)).int(), torch.randn(64, 1).sign()
        found = learner.learn([ms.Tensor(x.numpy()) for x in (before, actions, rewards, after)])
        learner.update()
        goal = rewards + GAMMA * values(target, after).amax(1, keepdim=True)
        goal = torch.where(rewards == -1, 1, goal).detach()
        loss = (values(policy, before).gather(1, actions.long()) - goal).square().mean()
        optimizer.zero_grad()
        loss.backward()
        # MindSpore adds epsilon before it corrects the bias.
        optimizer.param_groups[0].update(lr=RATE, eps=1e-8 / (1 - 0.999**step) ** 0.5)
        optimizer.step()
        target = [old.lerp(new, 0.05).detach() for old, new in zip(target, policy, strict=True)]
        np.testing.assert_allclose(found.asnumpy(), loss.item(), rtol=1e-5)
    pairs = zip([*map(copied, nets.values())], (policy, target), strict=True)
    gap = max((a - b).abs().max().item() for pair in pairs for a, b in zip(*pair, strict=True))
    print(f"learner: the losses agree, and no weight differs by more than {gap:.1e}")
    assert gap < 1e-5


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    run_example(parser.parse_args().checkout)
    compare_learner()
