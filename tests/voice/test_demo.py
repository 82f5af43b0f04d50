def test_the_demo_catches_its_bug_in_a_spoken_call(folder, tmp_path):
    done = folder.cli("demo", tmp_path / "demo", "--voice", "--json", timeout=200)
    spoken = done.json["runs"][-1]
    assert {test["test"]: test["status"] for test in spoken["tests"]} == {
        "admits-a-failed-booking": "passed",
        "verifies-before-cancelling": "failed",
    }, spoken
    assert (done.returncode, spoken["via"]) == (0, "spoken")
    assert "audio" in (tmp_path / "demo" / done.json["report"]).read_text()
    assert len(list((tmp_path / "demo/.agenttest/recordings").iterdir())) == 2
