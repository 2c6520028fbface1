"""Our own objects in a model file: which classes it may name, and what it may put in them."""

import inspect
from functools import cache, cached_property
from importlib import import_module
from typing import Any

from sklearn import config_context

from mlwgpu.saving import Saveable

SUBPACKAGES = ("forest", "deep", "io", "study", "omics", "sparse", "hierarchy", "survival")


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith("mlwgpu.")


def public_name(cls: type) -> str:
    """Such as "forest.Trees": unlike a module's path, it survives a move of the code."""
    subpackage = cls.__module__.split(".")[1] if is_ours(cls) else ""
    name = f"{subpackage}.{cls.__name__}"
    if _find_class(name) is not cls:
        raise ValueError(
            f"{cls.__module__}.{cls.__name__} is not a Saveable class that a subpackage of mlwgpu exports. "
            "For other objects, such as a Pipeline or a subclass of your own, use pickle or joblib."
        )
    return name


def take_apart(instance: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its attributes, and apart from them scikit-learn's settings, whose private form may change."""
    state = {
        key: value
        for key, value in (instance.__getstate__() or {}).items()
        if not isinstance(inspect.getattr_static(type(instance), key, None), cached_property)
    }
    settings = {}
    if output := state.pop("_sklearn_output_config", None):
        settings["output"] = output["transform"]
    if routing := state.pop("_metadata_request", None):
        settings["requests"] = {
            method: {key: alias for key, alias in request.requests.items() if alias is not None}
            for method, request in vars(routing).items()
            if hasattr(instance, f"set_{method}_request")
        }
    return state, settings


def build(name: str, state: dict[str, Any], settings: dict[str, Any]) -> Saveable:
    cls = _find_class(name)
    if cls is None:
        raise ValueError(f"It names {name!r:.80}, which is no model class of this version of mlwgpu.")
    for key in state:
        if not _is_attribute_name(cls, key):
            raise ValueError(f"It sets {key!r:.80} on {name}, and that would replace a part of the class.")
    instance: Any = cls.__new__(cls)
    try:
        getattr(instance, "__setstate__", vars(instance).update)(state)
        _apply_settings(instance, settings)
        instance._check_state()
    except Exception as error:
        error.add_note(f"The fault is in its {name}.")
        raise
    return instance


def _find_class(name: str) -> type[Saveable] | None:
    subpackage, _, exported = name.partition(".")
    found = getattr(import_module(f"mlwgpu.{subpackage}"), exported, None) if subpackage in SUBPACKAGES else None
    saveable = isinstance(found, type) and issubclass(found, Saveable) and found is not Saveable and is_ours(found)
    return found if saveable else None


def _is_attribute_name(cls: type, key: str) -> bool:
    """Of the names that the class defines, a file may set only defaults: no method, property or constant."""
    if not key.isidentifier() or key.startswith("__"):
        return False
    return inspect.getattr_static(cls, key, None) is None or key in _default_names(cls)


@cache
def _default_names(cls: type) -> set[str]:
    fields = getattr(cls, "__dataclass_fields__", {})
    return {name for name in fields if name in inspect.signature(cls).parameters}


def _apply_settings(instance: Any, settings: dict[str, Any]) -> None:
    if "output" in settings:
        instance.set_output(transform=settings["output"])
    for method, requests in settings.get("requests", {}).items():
        with config_context(enable_metadata_routing=True):
            getattr(instance, f"set_{method}_request")(**requests)
