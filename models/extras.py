from collections.abc import Iterable
from importlib.util import find_spec


def how_to_add(extra: str) -> str:
    return (
        f"Add the extra `{extra}`: run `pip install '.[{extra}]'` in Rhapsode's checkout, or "
        f"`pip install 'rhapsode[{extra}] @ git+URL'` with the URL that you installed it from."
    )


ADD_TORCH = how_to_add("torch")


def are_installed(modules: Iterable[str]) -> bool:
    """Look for the modules without importing them, which for torch takes seconds."""
    return all(find_spec(module) for module in modules)
