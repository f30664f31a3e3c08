"""Every public name has a docstring with its arguments and an example, and the example runs."""

import doctest
import functools
import inspect

import pytest

import hep_datasets
import tfds_adapters
from hep_datasets.builder import HepEvents
from tfds_adapters.reading.source import DataSource

pytestmark = pytest.mark.examples

PACKAGES = (hep_datasets, tfds_adapters)
PACKAGE_NAMES = [package.__name__ for package in PACKAGES]
# Other modules of ours call these. docs/python.md does not promise them to users.
INTERNAL_METHODS = {"of", "check", "check_size", "group", "groups_and_targets"}


def function_behind(member):
    """What carries the docstring of a method or a property, or None for a plain value."""
    if isinstance(member, classmethod | staticmethod):
        return member.__func__
    if isinstance(member, property):
        return member.fget
    if isinstance(member, functools.cached_property):
        return member.func
    if inspect.isfunction(member):
        return member
    return None


def public_methods(public_class):
    """The methods and properties that our own code gives a class, by their qualified names."""
    methods = {}
    for owner in reversed(public_class.__mro__):
        if owner.__module__.partition(".")[0] not in PACKAGE_NAMES:
            continue
        for name, member in vars(owner).items():
            is_public = not name.startswith("_") and name not in INTERNAL_METHODS
            if is_public and function_behind(member):
                methods[name] = function_behind(member)
    return {method.__qualname__: method for method in methods.values()}


def public_objects():
    # Users get these two classes from TFDS, so no `__all__` lists them.
    objects = {"HepEvents": HepEvents, "DataSource": DataSource}
    for package in PACKAGES:
        for name in package.__all__:
            objects[name] = getattr(package, name)
    for public in list(objects.values()):
        if inspect.isclass(public):
            objects |= public_methods(public)
    return objects


PUBLIC = public_objects()


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name):
    docstring = inspect.cleandoc(PUBLIC[name].__doc__ or "")
    test = doctest.DocTestParser().get_doctest(docstring, {"__name__": "example"}, name, None, 0)
    assert test.examples, f"{name} has no example"
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    result = runner.run(test, out=report.append)
    assert not result.failed, "".join(report)


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])])
def test_every_argument_is_described(name):
    described = (PUBLIC[name].__doc__ or "").partition("Args:")[2]
    parameters = inspect.signature(PUBLIC[name]).parameters.keys() - {"self", "cls"}
    assert [parameter for parameter in parameters if f"{parameter}:" not in described] == []
