"""Runs job files from Airflow 3, through the `tilewise` program. Needs `tilewise[airflow]`."""

import asyncio
import contextlib
import hashlib
import json
import os
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException
from airflow.triggers.base import BaseTrigger, TriggerEvent

__all__ = ["TilewiseJobOperator", "TilewiseJobTrigger"]

_FAILED, _WRONG_INPUT = 1, 2
_MAX_REQUEST_ID_BYTES = 200


def _command(verb: str, request_id: str, server: str | None) -> list[str]:
    where = [f"--server={server}"] if server else []
    return ["tilewise", verb, "--json", f"--request-id={request_id}", *where]


class TilewiseJobTrigger(BaseTrigger):  # type: ignore[misc]
    """Fires when a request's job has ended, or its server cannot be reached."""

    def __init__(self, request_id: str, server: str | None = None) -> None:
        super().__init__()
        self.request_id = request_id
        self.server = server

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"request_id": self.request_id, "server": self.server}
        return "tilewise.airflow.TilewiseJobTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        await self._call("wait")
        yield TriggerEvent({"request_id": self.request_id})

    async def on_kill(self) -> None:
        await self._call("cancel")

    async def _call(self, verb: str) -> None:
        process = await asyncio.create_subprocess_exec(
            *_command(verb, self.request_id, self.server), stdout=subprocess.DEVNULL
        )
        try:
            await process.wait()
        finally:
            # The job goes on when a triggerer hands this trigger to another.
            with contextlib.suppress(ProcessLookupError):
                process.kill()


class TilewiseJobOperator(BaseOperator):  # type: ignore[misc]
    """Submits a job file, waits for it and writes its outputs. Returns `tilewise wait`'s JSON.

    `inputs` and `outputs` replace the job file's paths, by name. `server` is TILEWISE_SERVER by
    default. The default `request_id` is the same for every retry of a task, and new once the task
    is cleared. With `deferrable`, the wait takes no worker slot.
    """

    template_fields: Sequence[str] = ("job_file", "inputs", "outputs", "server", "request_id")

    def __init__(
        self,
        *,
        job_file: str | os.PathLike[str],
        inputs: Mapping[str, str] | None = None,
        outputs: Mapping[str, str] | None = None,
        server: str | None = None,
        request_id: str | None = None,
        keep: str = "1h",
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.job_file = os.fspath(job_file)
        self.inputs = dict(inputs or {})
        self.outputs = dict(outputs or {})
        self.server = server
        self.request_id = request_id
        self.keep = keep
        self.deferrable = deferrable

    def execute(self, context: Context) -> Any:
        self.request_id = request_id = self.request_id or _request_id(context["ti"])
        job = self._call("submit", request_id, os.path.abspath(self.job_file), "--keep", self.keep)
        self.log.info("%s job %s", "Attached to" if job["attached"] else "Submitted", job["id"])
        if self.deferrable:
            self.defer(
                trigger=TilewiseJobTrigger(request_id, self.server),
                method_name="execute_complete",
                timeout=self.execution_timeout,
            )
        return self._call("wait", request_id, f"--job-file={self.job_file}")

    def execute_complete(self, context: Context, event: Mapping[str, str]) -> Any:
        # If the trigger lost the server before the job's end, a retry defers again.
        self.request_id = event["request_id"]
        return self._call("wait", self.request_id, f"--job-file={self.job_file}", "--timeout=1s")

    def on_kill(self) -> None:
        if self.request_id:
            subprocess.run(_command("cancel", self.request_id, self.server), check=False)

    def _call(self, verb: str, request_id: str, *arguments: str) -> Any:
        command = [*_command(verb, request_id, self.server), *arguments]
        command += [f"--input={name}={path}" for name, path in self.inputs.items()]
        command += [f"--output={name}={path}" for name, path in self.outputs.items()]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            if done.stderr:
                self.log.info("%s", done.stderr.strip())
            return json.loads(done.stdout)
        message = f"tilewise {verb} exited with {done.returncode}: {done.stderr.strip()}"
        # A `wait` that prints no job has not found it, as after a restart of the server.
        if done.returncode in (_FAILED, _WRONG_INPUT) and (verb == "submit" or done.stdout):
            raise AirflowFailException(message)
        raise AirflowException(message)


def _request_id(task: Any) -> str:
    # Clearing a task raises its `max_tries`, and a retry does not.
    parts = (task.dag_id, task.run_id, task.task_id, task.map_index, task.max_tries)
    text = "airflow/" + "/".join(map(str, parts))
    if len(text.encode()) <= _MAX_REQUEST_ID_BYTES:
        return text
    return "airflow/" + hashlib.sha256(text.encode()).hexdigest()
