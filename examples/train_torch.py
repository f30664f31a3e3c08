"""A deep set in PyTorch on the demo, a toy simulation, through `DataLoader`."""

from typing import Any

import tensorflow_datasets as tfds
import torch

import hep_datasets


def main() -> None:
    sources = tfds.data_source("hep_events")
    torch.manual_seed(0)
    per_jet = torch.nn.Sequential(torch.nn.Linear(5, 16), torch.nn.ReLU())
    head = torch.nn.Sequential(torch.nn.Linear(4 + 16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    optimizer = torch.optim.Adam([*per_jet.parameters(), *head.parameters()], 3e-3)

    def logits(inputs: Any) -> Any:
        jets = (per_jet(inputs["jets"]) * inputs["jets_mask"][..., None]).sum(dim=1)
        return head(torch.cat([inputs["event"], jets], dim=1))

    # The batches are already whole, so the loader's own batching is off.
    train = hep_datasets.batches(sources["train"], 256, epochs=5)
    for batch in torch.utils.data.DataLoader(train, batch_size=None, num_workers=2):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits(batch["inputs"]), batch["label"]).backward()
        optimizer.step()

    test = torch.utils.data.DataLoader(
        hep_datasets.batches(sources["test"], 1024, seed=None), batch_size=None
    )
    right = torch.cat([logits(batch["inputs"]).argmax(dim=1) == batch["label"] for batch in test])
    print(f"test accuracy: {right.float().mean():.3f}")


if __name__ == "__main__":
    main()
