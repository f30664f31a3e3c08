"""A deep set in JAX on the demo, a toy simulation, through Grain."""

from typing import Any

import jax
import jax.numpy as jnp
import tensorflow_datasets as tfds

import hep_datasets

LEARNING_RATE = 0.1
# A jet has 5 features and an event 4. There are 2 classes.
LAYER_SHAPES = {"jets": (5, 16), "hidden": (4 + 16, 32), "output": (32, 2)}


def initial_parameters() -> Any:
    keys = jax.random.split(jax.random.key(0), len(LAYER_SHAPES))
    parameters = {}
    for key, (layer, shape) in zip(keys, LAYER_SHAPES.items(), strict=True):
        parameters[layer] = jax.random.normal(key, shape) / shape[0]
    return parameters


def logits(parameters: Any, inputs: Any) -> Any:
    per_jet = jax.nn.relu(inputs["jets"] @ parameters["jets"])
    is_real_jet = inputs["jets_mask"][..., None]
    sum_over_jets = jnp.sum(per_jet * is_real_jet, axis=1)
    per_event = jnp.concatenate([inputs["event"], sum_over_jets], axis=1)
    hidden = jax.nn.relu(per_event @ parameters["hidden"])
    return hidden @ parameters["output"]


def cross_entropy(parameters: Any, inputs: Any, label: Any) -> Any:
    log_probabilities = jax.nn.log_softmax(logits(parameters, inputs))
    of_true_class = jnp.take_along_axis(log_probabilities, label[:, None], axis=1)
    return -of_true_class.mean()


sources = tfds.data_source("hep_events")
parameters = initial_parameters()
gradients_of = jax.jit(jax.grad(cross_entropy))
for batch in hep_datasets.batches(sources["train"], 256, epochs=10, drop_remainder=True):
    gradients = gradients_of(parameters, batch["inputs"], batch["label"])
    for layer in parameters:
        parameters[layer] -= LEARNING_RATE * gradients[layer]

test = sources["test"].read_batch(range(len(sources["test"])))
predictions = logits(parameters, test["inputs"]).argmax(axis=1)
accuracy = (predictions == test["label"]).mean()
print(f"test accuracy: {accuracy:.3f}")
