"""The GitHub Action and the GitLab recipe, with stand-ins for the two services."""

import http.server
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest
import yaml
from harness import GPUPROF, ROOT, SCENARIO

pytestmark = pytest.mark.unsanitized

ACTION = yaml.safe_load((ROOT / "integrations/github/action.yml").read_text())
GITLAB = yaml.safe_load((ROOT / "integrations/gitlab/gpuprof.yml").read_text())[".gpuprof"]
ACTIONLINT = ROOT / ".cache/actionlint/bin/actionlint"
WORKFLOW, PIPELINE = re.findall(
    r"```yaml\n(.*?)```", (ROOT / "docs/ci-recipes.md").read_text(), re.S
)

# Keeps a pull request's comments in a file, and applies --jq as gh does.
FAKE_GH = f"""#!{sys.executable}
import json, os, pathlib, subprocess, sys
words, store = sys.argv[1:], pathlib.Path("comments.json")
comments = json.loads(store.read_text())
if os.environ["GH_TOKEN"] != "allowed":
    sys.exit("HTTP 403")
(url,) = (word for word in words if word.startswith("repos/o/r/issues/"))
if "--jq" in words:
    assert url.endswith("/12/comments")
    sys.exit(subprocess.run(["jq", "-r", words[-1]], input=store.read_bytes()).returncode)
body = pathlib.Path(words[-1].removeprefix("body=@")).read_text()
if "PATCH" in words:
    comments[int(url.split("/comments/")[1])]["body"] = body
else:
    assert url.endswith("/12/comments")
    comments.append({{"id": len(comments), "user": {{"type": "Bot"}}, "body": body}})
store.write_text(json.dumps(comments))
"""


def program(milliseconds):
    """The differences are far beyond any noise, or the limit is."""
    return f"{SCENARIO} ranges=2 sleep={milliseconds} ranges=2 >/dev/null"


def run_script(script, variables, status):
    path = f"{GPUPROF.parent}:{Path.cwd()}:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "no_proxy": "127.0.0.1", **variables}
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], env=env, capture_output=True, text=True, input=""
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def run_action(status=0, pull_request="12", **given):
    (step,) = (step for step in ACTION["runs"]["steps"] if "run" in step)
    inputs = {name: spec.get("default") for name, spec in ACTION["inputs"].items()}
    inputs |= {"update-baseline": "false", "token": "allowed", "runs": "4"}
    inputs |= {name.replace("_", "-"): value for name, value in given.items()}
    context = {f"inputs.{name}": value for name, value in inputs.items()}
    context["github.event.pull_request.number"] = pull_request
    variables = {name: context[text.strip("${} ")] for name, text in step["env"].items()}
    variables |= {
        "GITHUB_ACTION_PATH": str(ROOT / "integrations/github"),
        "GITHUB_REPOSITORY": "o/r",
        "GITHUB_OUTPUT": "outputs",
        "GITHUB_STEP_SUMMARY": "summary",
    }
    for name in ("outputs", "summary"):
        Path(name).write_text("")
    log = run_script(step["run"], variables, status)
    return log, dict(line.split("=") for line in Path("outputs").read_text().splitlines())


def test_the_action():
    Path("gh").write_text(FAKE_GH)
    Path("gh").chmod(0o755)
    other = {"id": 0, "user": {"type": "User"}, "body": "> <!-- gpuprof benchmark --> quoted"}
    Path("comments.json").write_text(json.dumps([other]))

    Path("b.toml").write_text("[run]\nmax_time_growth = '9999999%'")
    on_main = {"update_baseline": "true", "pull_request": "", "budget": "b.toml"}
    _, outputs = run_action(command=program(20), **on_main)
    assert outputs == {"baseline-updated": "true", "result": "no-baseline"}
    assert "no baseline" in Path("summary").read_text()

    _, outputs = run_action(1, command=program(700), compare_flags="--limit '5'")
    assert outputs == {"result": "fail"} and "It is slower" in Path("summary").read_text()
    results = Path(".gpuprof/benchmark/results")
    assert ElementTree.parse(results / "gate.xml").findall(".//failure")
    assert (results / "diff.html").exists()

    lenient = {
        "command": 'test -z "$INPUT_TOKEN"; ' + program(20),
        "fail_above": "9999999%",
        "gate": "time",
    }
    once = {"budget": "b.toml", "runs": "1", "compare_flags": "--whole-run"}
    assert run_action(**lenient, **once)[1] == {"result": "pass"}
    first, ours = json.loads(Path("comments.json").read_text())
    assert first == other and ours["body"] == Path("summary").read_text()
    assert "Passed the limit" in ours["body"] and "Passed all" in ours["body"]
    assert ours["body"].count("All changes") == 1

    assert "::warning::" in run_action(**lenient, token="refused")[0]
    run_action(2, **lenient, budget="missing.toml")
    assert "could not finish" in Path("summary").read_text()
    for stored in Path(".gpuprof/benchmark/baseline").glob("run.[234].sqlite"):
        stored.unlink()
    assert run_action(**lenient)[1] == {"result": "unsure"}
    assert run_action(3, command="exit 3", update_baseline="true")[1] == {}
    assert "'name'" in run_action(2, command="true", name="../x")[0]


@pytest.mark.skipif(not ACTIONLINT.exists(), reason="scripts/test fetches actionlint")
def test_actionlint():
    shutil.copytree(ROOT / "integrations/github", ".github/actions/gpuprof")
    for folder in (".git", ".github/workflows"):
        Path(folder).mkdir()
    Path(".github/workflows/use.yml").write_text(WORKFLOW)
    # It checks only an action's inputs and outputs, so its steps are given as a workflow too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    Path(".github/workflows/steps.yml").write_text(yaml.safe_dump(steps, width=1000))
    subprocess.run([ACTIONLINT], check=True)
    Path(".github/workflows/use.yml").write_text(WORKFLOW.replace("budget:", "bugdet:"))
    assert b"bugdet" in subprocess.run([ACTIONLINT], capture_output=True).stdout


@pytest.fixture
def gitlab():
    notes = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            notes.append((self.path, self.headers["PRIVATE-TOKEN"], form["body"][0]))
            self.send_response(201)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/api/v4", notes
        server.shutdown()


def test_the_gitlab_recipe(gitlab):
    url, notes = gitlab
    on_request, on_default = (rule["variables"] for rule in GITLAB["rules"])
    assert set(yaml.safe_load(PIPELINE)["gpu-time"]["variables"]) <= set(GITLAB["variables"])
    script = "\n".join(GITLAB["script"])
    usual = GITLAB["variables"] | {"RUNS": "4", "CI_API_V4_URL": url, "GITLAB_NOTE_TOKEN": "secret"}
    assert "no baseline" in run_script(script, usual | on_default | {"BENCHMARK": program(20)}, 0)
    stored = Path("gpuprof-baseline/run.1.sqlite").read_bytes()

    request = {"CI_MERGE_REQUEST_IID": "12", "CI_MERGE_REQUEST_PROJECT_ID": "7"}
    run_script(script, usual | on_request | request | {"BENCHMARK": program(700)}, 1)
    summary = Path("gpuprof-results/summary.md").read_text()
    assert notes == [("/api/v4/projects/7/merge_requests/12/notes", "secret", summary)]
    assert "It is slower" in summary and Path(GITLAB["artifacts"]["reports"]["junit"]).exists()
    assert Path("gpuprof-baseline/run.1.sqlite").read_bytes() == stored
