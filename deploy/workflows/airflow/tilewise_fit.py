"""Fits the A.npy and b.npy in a folder that the workers share, on TILEWISE_SERVER."""

from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG

from tilewise.airflow import TilewiseJobOperator

with DAG("tilewise_fit", schedule=None, params={"folder": "/data"}):
    TilewiseJobOperator(
        task_id="fit",
        job_file=Path(__file__).parents[1] / "fit.yaml",
        inputs={"a": "{{ params.folder }}/A.npy", "b": "{{ params.folder }}/b.npy"},
        outputs={"x": "{{ params.folder }}/x.npy", "residual": "{{ params.folder }}/residual.npy"},
        retries=3,
        retry_delay=timedelta(seconds=5),
    )
