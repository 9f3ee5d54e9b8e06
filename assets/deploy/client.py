"""Asks Dagster's webserver, which MMM_DAGSTER_URL names, to load the graph again and to queue runs.

Dagster's own client does both. It cannot read a run's tags, which lead to its retry, so that takes a query of ours.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import requests
from dagster_graphql import DagsterGraphQLClient, DagsterGraphQLClientError
from gql import Client, GraphQLRequest
from gql.transport.requests import RequestsHTTPTransport

from mmm_pipeline.config.cluster import DAGSTER
from mmm_pipeline.config.secrets import Address, without_login
from mmm_pipeline.deadline import within
from mmm_pipeline.errors import causes

_RUNS = """query($ids: [String]) { runsOrError(filter: {runIds: $ids}) {
    ... on Runs { results { id status tags { key value } } } } }"""
_POLL_SECONDS = 1
_PATIENT_POLLS = 30


class DagsterError(Exception):
    """The webserver did not answer, or did not do as it was asked."""


class StillWorking(DagsterError):
    """The webserver has not answered in time, and may yet do as it was asked."""


@dataclass(frozen=True)
class Ended:
    """A queued run, with its retries."""

    attempts: tuple[str, ...]
    status: str

    @property
    def summary(self) -> str:
        return f"Its run ended as {self.status.lower()}. See {_url()}/runs/{self.attempts[-1]}"


def ask(query: str, seconds: float = 300, **variables: Any) -> Any:
    """Return the only field of the query's answer."""
    request = GraphQLRequest(query, variable_values=variables)
    (answer,) = _call(lambda link: Client(transport=link).execute(request), seconds).values()
    return answer


def reload(location: str, seconds: float = 300) -> None:
    _call(lambda link: DagsterGraphQLClient("", transport=link).reload_repository_location(location), seconds)


def launch(location: str, repository: str, job: str, config: Mapping[str, Any], retry: bool = True) -> str:
    """Queue a run, and return its id."""
    names = job, location, repository
    try:
        return _call(
            lambda link: DagsterGraphQLClient("", transport=link).submit_job_execution(*names, config)
        )
    except DagsterGraphQLClientError as refusal:
        if not (retry and refusal.args[0] == "PipelineNotFoundError"):
            raise DagsterError(f"Dagster did not start {job}: {refusal.args[-1]}") from None
    reload(location)  # The project is newer than the graph.
    return launch(location, repository, job, config, retry=False)


def _call[Answer](send: Callable[[RequestsHTTPTransport], Answer], seconds: float = 300) -> Answer:
    address = Address.parse(os.environ[DAGSTER])
    # As bytes, since requests would encode text as Latin-1.
    login = requests.auth.HTTPBasicAuth(address.user.encode(), address.password.encode())
    no_proxy = {"no_proxy": "*"}  # A proxy cannot reach our loopback.
    link = RequestsHTTPTransport(
        f"{_url()}/graphql", auth=login if address.password else None, proxies=no_proxy
    )
    try:
        return within(seconds, lambda: send(link))
    except Exception as error:
        if isinstance(error, DagsterGraphQLClientError) and error.__cause__ is None:
            raise  # Dagster answered, and refused.
        kind = StillWorking if isinstance(error, TimeoutError) else DagsterError
        # The library's own text quotes the answer, which may hold the login.
        raise kind(f"Dagster does not answer at {_url()}: {_remedy(causes(error))}") from None


def _remedy(errors: list[BaseException]) -> str:
    if any(isinstance(error, requests.exceptions.SSLError) for error in errors):
        return "its certificate is not trusted. Name the file of trusted ones in REQUESTS_CA_BUNDLE."
    if any(getattr(error, "code", None) == 401 for error in errors):
        return f"it refused the login. Write {DAGSTER} as https://USER:PASSWORD@HOST:PORT."
    return f"{type(errors[-1]).__name__}. Start `mmm ui`, or correct {DAGSTER}."


def as_they_end[Key](queued: Mapping[Key, str]) -> Iterator[tuple[Key, Ended]]:
    attempts = {key: [run_id] for key, run_id in queued.items()}
    undecided: Counter[str] = Counter()
    while attempts:
        runs = _poll([ids[-1] for ids in attempts.values()])
        for key, ids in list(attempts.items()):
            run = runs.get(ids[-1], {"status": "DELETED", "tags": []})
            tags = {tag["key"]: tag["value"] for tag in run["tags"]}
            # Where retries are switched off, a failed run never says whether it will be retried.
            undecided[ids[-1]] += run["status"] == "FAILURE" and "dagster/will_retry" not in tags
            if retry := tags.get("dagster/auto_retry_run_id"):
                ids.append(retry)
            elif (
                run["status"] in ("SUCCESS", "CANCELED", "DELETED")
                or tags.get("dagster/will_retry") == "false"
                or undecided[ids[-1]] > _PATIENT_POLLS
            ):
                yield key, Ended(tuple(attempts.pop(key)), run["status"])


def _poll(ids: list[str]) -> dict[str, Any]:
    """The runs by id. It outlasts a restart of the webserver."""
    for _ in range(_PATIENT_POLLS):
        time.sleep(_POLL_SECONDS * (1 + len(ids) // 100))
        try:
            return {run["id"]: run for run in ask(_RUNS, 30, ids=ids)["results"]}
        except DagsterError as error:
            silence = error
    raise DagsterError(f"{silence} The runs that were queued go on; `mmm status` shows how they end.")


def _url() -> str:
    return without_login(os.environ[DAGSTER]).rstrip("/")
