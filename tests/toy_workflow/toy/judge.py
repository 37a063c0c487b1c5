import uuid

from toy.calls import called


def judge(settings, job):
    called("judge")
    adapter = (job.inputs["adapter"] / "adapter.txt").read_text()
    (job.out / "score.txt").write_text(f"{adapter} {settings.judge.rubric} {uuid.uuid4()}")
