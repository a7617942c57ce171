"""The first stage of a book that was accepted in the background: it is read and planned."""

import logging

from books.errors import InvalidRequestError
from books.spec import BookSpec
from books.submission import plan_accepted
from models.errors import ModelUnavailableError
from store.errors import ConflictError, LeaseLostError, NotFoundError, StoreUnavailableError
from store.scheduling.claims import PlanClaim
from store.stages.planning import postpone_planning, refuse_planning
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt

log = logging.getLogger(__name__)


def plan(backends: Backends, claim: PlanClaim, attempt: Attempt) -> None:
    def report_progress() -> None:
        if attempt.abandoned.is_set():
            raise AbandonedError
        attempt.report()

    db, lease = backends.db, claim.lease
    try:
        plan_accepted(backends, lease, BookSpec.model_validate(claim.spec), report_progress)
    except (InvalidRequestError, ConflictError, NotFoundError) as error:
        whole = {"row": None, "column": None, "message": str(error), "code": error.code}
        rows = [vars(each) for each in getattr(error, "faults", ())]
        attempt.retry_on_outage(refuse_planning, db, lease, [whole, *rows])
    except ModelUnavailableError as error:
        log.warning("%s", error)
        seconds = backends.settings.work.load_patience_seconds
        attempt.retry_on_outage(postpone_planning, db, lease, str(error), seconds)
    except StoreUnavailableError as error:
        # An outage uses no attempt. The work goes back, and starts again when the stores answer.
        attempt.worker_problem = str(error)
        raise AbandonedError from error
    except LeaseLostError as error:
        raise AbandonedError from error
    else:
        backends.wake_for(lease.job_id)
