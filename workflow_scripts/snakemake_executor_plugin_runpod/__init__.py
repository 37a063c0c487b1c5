"""Runs personarig's model batches on RunPod. Snakemake finds this package by its name.

Every start of Snakemake imports this file and the settings. Neither may import personarig, as only the
Snakefile knows which copy is to run."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.settings import CommonSettings

from snakemake_executor_plugin_runpod.settings import ExecutorSettings

__all__ = ["Executor", "ExecutorSettings", "common_settings"]

# Snakemake takes the files to be local, so a job succeeds only once its cells are back.
common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=False,
    can_transfer_local_files=True,
    auto_deploy_default_storage_provider=False,
    pass_envvar_declarations_to_cmd=False,
)


class Executor(RemoteExecutor):
    def __post_init__(self) -> None:
        from personarig.store.flow import plain_errors
        from snakemake_executor_plugin_runpod.pool import Pool

        remote = [job for job in self.dag.needrun_jobs() if not job.is_local]
        with plain_errors():
            self.pool = Pool(self.executor_settings, self.logger.info)
            self.pool.sweep()
            if remote:
                self.pool.open(max(job.resources.get("gpu_gb", 0) for job in remote))

    def run_job(self, job: Any) -> None:
        from snakemake_executor_plugin_runpod.batch import RemoteBatch

        (batch := RemoteBatch(job, self.pool)).start()
        self.report_job_submission(SubmittedJobInfo(job, aux={"batch": batch}))

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        for info in active_jobs:
            if (batch := info.aux["batch"]).is_alive():
                yield info
            elif batch.failure:
                if self.pool.stopped.is_set():
                    info.job.rule.restart_times = 0
                self.report_job_error(info, msg=f"{batch.failure}\n")
            else:
                self.report_job_success(info)

    async def sleep(self) -> None:
        await asyncio.sleep(0.2)  # the check above asks no service

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        """The list can be empty while a check is under way, so `shutdown` works from the pool's record."""

    def shutdown(self) -> None:
        self.pool.close()
        super().shutdown()
