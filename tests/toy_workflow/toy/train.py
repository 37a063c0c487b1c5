from toy.calls import called, maybe_fail
from toy.optimiser import step


def train(settings, job):
    called("train")
    (job.out / "adapter.txt").write_text("half written")
    maybe_fail(job.cell.rate, job.partial)
    text = (job.inputs["text"] / "text.txt").read_text()
    (job.out / "adapter.txt").write_text(f"{text} trained {step(job.cell.rate)}")
