import os

import pytest

from agenttest_runtime.conversation.call import Call, Recording
from agenttest_runtime.record import new_id
from agenttest_runtime.store import calls, recordings, runs, workers
from agenttest_sdk import AgentTest, AgentTestError
from tests.support.folders import Folder


@pytest.fixture
def bucket(monkeypatch):
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "ACCESS_KEY_ID": "k",
        "SECRET_ACCESS_KEY": "s",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
    }
    for name, value in {**settings, "ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    recordings._s3.cache_clear()
    recordings._s3().create_bucket(Bucket="calls")
    yield "s3://calls/team"
    server.stop()


def record(sdk):
    file = recordings.new_file(sdk.workspace, "call.wav")
    file.write_bytes(b"audio")
    call = Call(recording=Recording(path=sdk.workspace.relative(file)))
    calls.add(sdk.runtime.database, [calls.Finished(call, None, calls.Place("clinic"))])
    return call, file


@pytest.mark.parametrize("store", ["folder", "s3"])
def test_a_recording_made_on_one_machine_is_read_on_another(request, folder, sdk, tmp_path, store):
    where = request.getfixturevalue("bucket") if store == "s3" else str(tmp_path / "shared")
    other = Folder(tmp_path / "other")
    for each in (folder, other):
        each.configure(storage={"recordings": where})
    call, file = record(sdk)
    with AgentTest(other) as elsewhere:
        assert (recordings.local_file(elsewhere.workspace, call.recording).read_bytes(), file.exists()) == (
            b"audio",
            False,
        )
    sdk.prune(0)
    with pytest.raises(AgentTestError):
        recordings.local_file(sdk.workspace, call.recording)


def test_a_store_that_fails_loses_nothing(folder, sdk, bucket):
    folder.configure(storage={"recordings": "s3://no-such-bucket"})
    call, file = record(sdk)
    assert ("no-such-bucket" in sdk.get_call(call.id).metadata["recording_not_shared"], file.exists()) == (True, True)


def test_pruning_leaves_what_a_run_that_is_going_needs(sdk):
    database, upload = sdk.runtime.database, sdk.workspace.data_folder / "uploads/batch"
    upload.mkdir(parents=True)
    os.utime(upload, (0, 0))
    run_id = runs.begin(database, runs.RunRow(id=new_id("run"), kind="analysis", agent="clinic"))
    workers.count_try(database, run_id, "task", "first")
    runs.close(database, runs.begin(database, runs.RunRow(id=new_id("run"), agent="clinic")), "finished")
    assert sdk.prune(0).runs == 1
    assert (upload.exists(), workers.count_try(database, run_id, "task", "second")) == (True, 2)
    runs.close(database, run_id, "finished")
    assert (sdk.prune(30).runs, upload.exists()) == (0, False)
