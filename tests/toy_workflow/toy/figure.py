from toy.calls import called


def figure(settings, job):
    called("figure")
    scores = [(folder / "score.txt").read_text() for folder in job.group("scores").values()]
    (job.out / "figure.txt").write_text("\n".join(scores))
    if settings.figure.padding:
        (job.out / "large.bin").write_bytes(bytes(settings.figure.padding))
