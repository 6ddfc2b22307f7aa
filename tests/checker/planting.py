"""Plants a fault in this process, by giving each function that it changes the changed code."""

from importlib import import_module
from types import CodeType, FunctionType

from onceward.tooling.mutants.catalogue import PACKAGE


def plant_here(monkeypatch, mutant):
    for file, text in mutant.sources().items():
        module = import_module("onceward." + file.removesuffix(".py").replace("/", "."))
        _swap(monkeypatch, module, compile(text, PACKAGE / file, "exec"))


def _swap(monkeypatch, owner, body):
    for code in body.co_consts:
        if isinstance(code, CodeType) and (it := vars(owner).get(code.co_name)):
            if isinstance(it, type):
                _swap(monkeypatch, it, code)
            elif isinstance(it, FunctionType) and it.__code__.co_name == code.co_name:
                monkeypatch.setattr(it, "__code__", code)
