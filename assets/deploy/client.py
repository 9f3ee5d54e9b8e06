"""Asks Dagster's webserver, which MMM_DAGSTER_URL names, to load the graph again and to queue runs.

Dagster's own client cannot read a run's tags, which is how a run leads to its retry.
"""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import requests
from requests.auth import HTTPBasicAuth

from mmm_pipeline.config.cluster import DAGSTER
from mmm_pipeline.config.secrets import Address, without_login
from mmm_pipeline.deadline import within

_RELOAD = (
    "mutation($name: String!) { reloadRepositoryLocation(repositoryLocationName: $name) { __typename } }"
)
_LAUNCH = """mutation($params: ExecutionParams!) { launchRun(executionParams: $params) {
    __typename ... on LaunchRunSuccess { run { id } } ... on Error { message } } }"""
_RUNS = """query($ids: [String]) { runsOrError(filter: {runIds: $ids}) {
    ... on Runs { results { id status tags { key value } } } } }"""
_CONNECT_SECONDS = 5
_POLL_SECONDS = 1
_PATIENT_POLLS = 30


class DagsterError(Exception):
    """The webserver did not answer, or did not do as it was asked."""


@dataclass(frozen=True)
class Ended:
    """A queued run, with its retries."""

    attempts: tuple[str, ...]
    status: str

    @property
    def summary(self) -> str:
        return f"Its run ended as {self.status.lower()}. See {_url()}/runs/{self.attempts[-1]}"


def ask(query: str, seconds: float = 300, **variables: Any) -> Any:
    """The answer's only field."""
    try:
        response = within(seconds + _CONNECT_SECONDS, lambda: _post(query, variables, seconds))
        response.raise_for_status()
        (answer,) = response.json()["data"].values()
    except (OSError, ValueError, KeyError, AttributeError) as error:
        raise DagsterError(f"Dagster does not answer at {_url()}: {_remedy(error)}") from error
    return answer


def _post(query: str, variables: dict[str, Any], seconds: float) -> requests.Response:
    address = Address.parse(os.environ[DAGSTER])
    # As bytes, since requests would encode text as Latin-1.
    login = HTTPBasicAuth(address.user.encode(), address.password.encode())
    with requests.Session() as session:
        session.trust_env = False  # A proxy cannot reach our loopback.
        return session.post(
            f"{_url()}/graphql",
            json={"query": query, "variables": variables},
            auth=login if address.password else None,
            verify=os.environ.get("REQUESTS_CA_BUNDLE") or True,
            timeout=(_CONNECT_SECONDS, seconds),
        )


def _remedy(error: Exception) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "its certificate is not trusted. Name the file of trusted ones in REQUESTS_CA_BUNDLE."
    if isinstance(error, requests.HTTPError) and getattr(error.response, "status_code", None) == 401:
        return f"it refused the login. Write {DAGSTER} as https://USER:PASSWORD@HOST:PORT."
    return f"{type(error).__name__}. Start `mmm ui`, or correct {DAGSTER}."


def reload(location: str, seconds: float = 300) -> None:
    ask(_RELOAD, seconds, name=location)


def launch(location: str, repository: str, job: str, config: Mapping[str, Any]) -> str:
    """Queue a run, and return its id."""
    selector = {"repositoryLocationName": location, "repositoryName": repository, "jobName": job}
    params = {"selector": selector, "runConfigData": config}
    answer = ask(_LAUNCH, params=params)
    if answer["__typename"] == "PipelineNotFoundError":  # The project is newer than the graph.
        reload(location)
        answer = ask(_LAUNCH, params=params)
    if "run" not in answer:
        raise DagsterError(f"Dagster did not start {job}: {answer.get('message', answer['__typename'])}")
    return str(answer["run"]["id"])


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
