import pytest


def test_the_demo_explains_its_planted_bug_and_can_be_run_again(folder, tmp_path):
    place = tmp_path / "demo"
    done = folder.cli("demo", place)
    printed = " ".join(done.stdout.split())
    assert done.returncode == 0, done.stdout
    assert "failed verifies-before-cancelling" in printed
    assert "> tool: cancel(" in printed
    assert "That failure is the planted bug" in printed
    assert "These results are as expected" in printed

    again = folder.cli("demo", place, "--json")
    assert again.returncode == 0
    assert [run["counts"] for run in again.json["runs"]] == [{"failed": 1, "passed": 3}, {"passed": 2}]
    assert "verifies-before-cancelling" in (place / again.json["report"]).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["agenttest.toml", "notes.txt"])
def test_the_demo_leaves_a_folder_of_other_files_alone(folder, tmp_path, name):
    (place := tmp_path / "mine").mkdir()
    (place / name).write_text("# mine\n")
    done = folder.cli("demo", place)
    assert done.returncode == 2
    assert "already holds other files" in " ".join(done.stderr.split())
    assert {file.name: file.read_text() for file in place.iterdir()} == {name: "# mine\n"}


def test_the_demo_refuses_a_file_for_a_folder(folder, tmp_path):
    (file := tmp_path / "notes.txt").write_text("mine")
    done = folder.cli("demo", file)
    assert (done.returncode, file.read_text()) == (2, "mine")
    assert "Name a new folder" in " ".join(done.stderr.split())
