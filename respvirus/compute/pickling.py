"""Tasks and their results as bytes, for a worker that may not have the user's files."""

import io
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from respvirus.compute.fingerprint import is_users, module_of


class _Packer(cloudpickle.Pickler):
    """Sends users' own classes and functions whole, and not by name."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType | ModuleType) and is_users(value):
            module = module_of(value)
            if module and str(getattr(module, "__file__", "")).endswith(".py"):
                cloudpickle.register_pickle_by_value(module)
        return super().reducer_override(value)


def pack(value: Any) -> bytes:
    with io.BytesIO() as file:
        _Packer(file).dump(value)
        return file.getvalue()
