"""What planning and review need of the process that they run in."""

from dataclasses import dataclass

from configs.settings import Settings
from models.catalog import Catalog
from store.blobs import Blobs
from store.database import Database


@dataclass(frozen=True)
class Context:
    settings: Settings
    catalog: Catalog
    db: Database
    blobs: Blobs
