"""Walking a recipe's document, while keeping track of where each part stands."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Node:
    """A mapping within a recipe that has passed the JSON schema."""

    content: Mapping[str, Any]
    prefix: str = ""
    """The start of the key path of its keys, such as `inputs.jets.`."""
    expression_keys: dict[str, str] = field(default_factory=dict)
    """The key path of every expression read so far. All nodes of a recipe share it."""

    def __contains__(self, key: str) -> bool:
        return key in self.content

    def get(self, key: str, default: Any = None) -> Any:
        return self.content.get(key, default)

    def child(self, key: str) -> "Node":
        """The mapping under `key`, or an empty one."""
        return self.at(self.prefix + key, self.get(key, {}))

    def at(self, path: str, content: Mapping[str, Any]) -> "Node":
        """Another mapping of the same recipe."""
        return Node(content, f"{path}.", self.expression_keys)

    def items(self, key: str) -> dict[str, Any]:
        """The items of a list, by key path. A single item may stand for a list of one."""
        value = self.get(key, [])
        if not isinstance(value, list):
            return {self.prefix + key: value}
        return {f"{self.prefix}{key}[{index}]": item for index, item in enumerate(value)}

    def expressions(self, key: str) -> tuple[str, ...]:
        texts = []
        for path, value in self.items(key).items():
            text = str(value)
            self.expression_keys.setdefault(text, path)
            texts.append(text)
        return tuple(texts)

    def expression(self, key: str) -> str | None:
        if key not in self:
            return None
        return self.expressions(key)[0]

    def expressions_by_name(self) -> dict[str, str]:
        """For a mapping in which every value is one expression."""
        return {name: self.expressions(name)[0] for name in self.content}
