class RefusedError(Exception):
    """A request that the engines cannot honour. `reasons` is by field."""

    def __init__(self, **reasons: str) -> None:
        super().__init__(" ".join(reasons.values()))
        self.reasons = reasons


class ModelUnavailableError(Exception):
    """A model's files cannot be downloaded or loaded."""


class ServerDownError(ModelUnavailableError):
    """No server of a remote engine answers. Its jobs wait, for however long."""


class WrongWorkerError(ModelUnavailableError):
    """This worker can never do the work. It waits for one that can, for however long."""


class DeviceFailedError(Exception):
    """The accelerator or its driver failed. Only a new process can use it again."""


class FailedTakeError(Exception):
    """This try came to nothing, and another may not. The message is for the job's owner."""


class UnspeakableError(Exception):
    """The voice can make nothing of this text, however often it tries."""


class RunawayError(UnspeakableError):
    """The model did not finish this text within its limit. With another seed, it may."""


class UnusableReferenceError(Exception):
    """No voice can be made from this clip and transcript, however often it is tried."""


class NoSpeechError(UnusableReferenceError):
    pass


class MarkupError(Exception):
    """SSML or IPA cannot be read. The message names the cause and the remedy."""
