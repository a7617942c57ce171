from collections.abc import Iterable
from importlib.util import find_spec

ADD_TORCH = (
    "Add the extra `torch`: run `pip install '.[torch]'` in Rhapsode's checkout, or "
    "`pip install 'rhapsode[torch] @ git+URL'` with the URL that you installed it from."
)


def are_installed(modules: Iterable[str]) -> bool:
    """Without importing them, which for torch takes seconds."""
    return all(find_spec(module) for module in modules)
