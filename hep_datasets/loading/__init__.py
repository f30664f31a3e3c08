"""From a dataset, or straight from the inputs, to the batches of a training loop."""
