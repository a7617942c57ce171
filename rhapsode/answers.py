"""What the client's methods return."""

from rhapsode.errors import JobFailedError
from rhapsode_schema import responses
from rhapsode_schema.batches import BatchEntry
from rhapsode_schema.batches import JobBatch as Batch
from rhapsode_schema.projects import (
    Conflict,
    LexiconSummary,
    LineHistory,
    ManuscriptVersion,
    Project,
    ProjectChapter,
    ProjectDetails,
    ProjectLine,
    RenderCost,
    StoredLexicon,
)
from rhapsode_schema.responses import (
    Activity,
    Error,
    LeftOut,
    Limit,
    Output,
    Part,
    Progress,
    Proof,
    Reason,
    Reference,
    RowError,
    ScriptChapter,
    ScriptLine,
    Status,
    StockVoice,
    UnknownName,
    Voice,
    VoiceList,
    Webhook,
)
from rhapsode_schema.responses import BookDetails as Book
from rhapsode_schema.responses import BookScript as Script
from rhapsode_schema.responses import Response as Answer

__all__ = [
    "Activity", "Answer", "Batch", "BatchEntry", "Book", "Conflict", "Error", "Job", "LeftOut",
    "LexiconSummary", "Limit", "LineHistory", "ManuscriptVersion", "Output", "Part", "Progress",
    "Project", "ProjectChapter", "ProjectDetails", "ProjectLine", "Proof", "Reason", "Reference",
    "RenderCost", "RowError", "Script", "ScriptChapter", "ScriptLine", "Status", "StockVoice",
    "StoredLexicon", "UnknownName", "Voice", "VoiceList", "Webhook",
]  # fmt: skip


class Job(responses.Job, frozen=True):
    def raise_for_status(self) -> None:
        if self.status in ("failed", "cancelled"):
            raise JobFailedError(self)
