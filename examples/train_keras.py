"""A deep set in Keras on the demo, a toy simulation, through `tfds.load`."""

import keras
import tensorflow_datasets as tfds

import hep_datasets  # noqa: F401  (only an editable install needs this import)

train, test = tfds.load("hep_events", split=["train", "test"], batch_size=256, as_supervised=True)

keras.utils.set_random_seed(0)
inputs = {
    name: keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=name)
    for name, spec in train.element_spec[0].items()
}
summaries = [inputs["event"] * keras.ops.cast(inputs["event_mask"], "float32")]
for group in ("jets", "muons"):
    real = keras.ops.cast(inputs[f"{group}_mask"], "float32")[..., None]
    summaries.append(keras.ops.sum(keras.layers.Dense(16, "relu")(inputs[group]) * real, axis=1))
hidden = keras.layers.Dense(32, "relu")(keras.layers.Concatenate()(summaries))
model = keras.Model(inputs, keras.layers.Dense(2, "softmax")(hidden))

model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(train, epochs=5, verbose=2)
print(f"test accuracy: {model.evaluate(test, verbose=0)[1]:.3f}")
