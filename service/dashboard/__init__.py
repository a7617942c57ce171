"""The pages at /admin, rendered on the server from the same figures as the JSON routes."""

from fastapi import APIRouter

from service.dashboard import jobs, pages, review, sign_in

router = APIRouter(include_in_schema=False)
for _part in (pages, jobs, review, sign_in):
    router.include_router(_part.router)
