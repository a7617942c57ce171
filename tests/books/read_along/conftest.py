from tests.books.packaging.conftest import environment, render

__all__ = ["environment", "render"]
