from books.errors import past_limit


class Budget:
    """How much of something an input may have in all. Spend it before doing the work."""

    def __init__(self, limit: float, excess: str, remedy: str) -> None:
        """`excess` is as in `The job has more than {:,} rows`."""
        self.left = limit
        self._excess = excess.format(limit)
        self._remedy = remedy

    def spend(self, amount: float, place: str | int | None = None) -> None:
        """A number is a row's."""
        self.left -= amount
        if self.left < 0:
            place = f"row {place:,}" if isinstance(place, int) else place
            raise past_limit(f"{self._excess}{f' by {place}' if place else ''}. {self._remedy}")
