import pytest

from nightmoves.core.errors import OutputExistsError
from nightmoves.core.jobs import ResumableJob


def test_a_job_rewrites_a_file_only_when_its_source_or_settings_changed(tmp_path):
    def run_job(source, *, overwrite=False):
        job = ResumableJob(tmp_path, {"seed": 1}, overwrite=overwrite)
        job.write_if_outdated(
            tmp_path / "a",
            lambda: written_sizes.append((tmp_path / "a").write_text(source)),
            source,
        )

    written_sizes = []
    for source in ("x", "x", "yy", "yy"):
        run_job(source)
    run_job("yy", overwrite=True)
    assert written_sizes == [1, 2, 2]
    with pytest.raises(OutputExistsError, match="seed was 1, and is now 2"):
        ResumableJob(tmp_path, {"seed": 2}, overwrite=False)
