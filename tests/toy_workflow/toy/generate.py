from toy.calls import called


def generate(settings, job):
    called("generate")
    text = settings.generate.prompts.read_text() + str(settings.generate.corpus.stat().st_size)
    (job.out / "text.txt").write_text(text)
    (job.out / "counts.txt").write_text(str(settings.generate.note))
