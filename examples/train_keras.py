"""A deep set in Keras on the demo, a toy simulation, through `tfds.load`."""

import keras
import tensorflow_datasets as tfds

import hep_datasets  # noqa: F401  (only an editable install needs this import)

train, test = tfds.load("hep_events", split=["train", "test"], batch_size=256, as_supervised=True)

keras.utils.set_random_seed(0)
input_specs, _ = train.element_spec
inputs = {}
for name, spec in input_specs.items():
    inputs[name] = keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=name)

# Each group becomes one vector per event. The masks keep padding out of it.
summaries = [inputs["event"] * keras.ops.cast(inputs["event_mask"], "float32")]
for group in ("jets", "muons"):
    is_real = keras.ops.cast(inputs[f"{group}_mask"], "float32")[..., None]
    per_object = keras.layers.Dense(16, "relu")(inputs[group])
    summaries.append(keras.ops.sum(per_object * is_real, axis=1))
per_event = keras.layers.Concatenate()(summaries)
hidden = keras.layers.Dense(32, "relu")(per_event)
probabilities = keras.layers.Dense(2, "softmax")(hidden)
model = keras.Model(inputs, probabilities)

model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(train, epochs=5, verbose=2)
_, accuracy = model.evaluate(test, verbose=0)
print(f"test accuracy: {accuracy:.3f}")
