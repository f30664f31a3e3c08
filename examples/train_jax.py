"""A deep set in JAX on the demo, a toy simulation, through Grain."""

from typing import Any

import jax
import jax.numpy as jnp
import tensorflow_datasets as tfds

import hep_datasets

sources = tfds.data_source("hep_events")
shapes = {"jets": (5, 16), "hidden": (4 + 16, 32), "output": (32, 2)}
keys = jax.random.split(jax.random.key(0), len(shapes))
weights = {
    name: jax.random.normal(key, shape) / shape[0]
    for (name, shape), key in zip(shapes.items(), keys, strict=True)
}


def logits(weights: Any, inputs: Any) -> Any:
    jets = jnp.sum(
        jax.nn.relu(inputs["jets"] @ weights["jets"]) * inputs["jets_mask"][..., None], axis=1
    )
    return (
        jax.nn.relu(jnp.concatenate([inputs["event"], jets], axis=1) @ weights["hidden"])
        @ weights["output"]
    )


def loss(weights: Any, inputs: Any, label: Any) -> Any:
    return -jnp.take_along_axis(
        jax.nn.log_softmax(logits(weights, inputs)), label[:, None], axis=1
    ).mean()


gradient = jax.jit(jax.grad(loss))
for batch in hep_datasets.batches(sources["train"], 256, epochs=10, drop_remainder=True):
    weights = jax.tree.map(
        lambda w, g: w - 0.1 * g, weights, gradient(weights, batch["inputs"], batch["label"])
    )

test = sources["test"].read_batch(range(len(sources["test"])))
print(
    f"test accuracy: {(logits(weights, test['inputs']).argmax(axis=1) == test['label']).mean():.3f}"
)
