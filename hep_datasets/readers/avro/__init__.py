"""Avro files.

`table` finds the blocks and `compression` unpacks them. `decoder` turns their rows into Arrow
columns: `nodes` parses the schema, the kernel in `rows` walks the bytes, and `arrays` wraps what
it wrote.
"""
