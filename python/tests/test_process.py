"""The command, signals and forks."""

import signal
import subprocess
import sys
import urllib.request

import pytest

import dumpscope

# Reached only if a test fails.
TIMEOUT_S = 60


@pytest.fixture(autouse=True)
def handle_sigint():
    """A shell's background job ignores SIGINT, and its child processes would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def run_script(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.check_output(command, text=True, timeout=TIMEOUT_S).strip()


def test_the_command_reports_the_packages_version(run_command):
    assert run_command("--version").stdout.decode() == f"dumpscope {dumpscope.__version__}\n"


def test_the_command_starts_without_numpy():
    assert run_script("import sys, dumpscope.__main__; print('numpy' in sys.modules)") == "False"


def test_the_command_serves_the_dashboard_until_ctrl_c(program):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([program, "serve", "--port=0"], stdout=subprocess.PIPE) as server:
        try:
            url = server.stdout.readline().decode().split()[-1]
            with opener.open(url + "assets/frontend_bg.wasm", timeout=TIMEOUT_S) as response:
                assert response.read(4) == b"\0asm"
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait(TIMEOUT_S) == 0


def test_ctrl_c_ends_a_command(program, huge_file):
    with subprocess.Popen([program, "show", huge_file], stdout=subprocess.PIPE) as command:
        command.stdout.readline()
        command.send_signal(signal.SIGINT)
        assert command.wait(TIMEOUT_S) == -signal.SIGINT


@pytest.mark.parametrize("call", ["open(path)", "read_file(path)[:65536, ::64]"])
def test_ctrl_c_stops_a_call_that_has_released_the_gil(huge_file, call):
    # The timer needs the GIL to send the signal.
    script = f"""
import os, signal, sys, threading, time
import dumpscope
path = sys.argv[1]
dumpscope.read_file(path)
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    dumpscope.{call}
except KeyboardInterrupt:
    print("interrupted")
# The worker threads stop too.
cpu_s = 0
while time.process_time() - cpu_s > 0.005:
    cpu_s = time.process_time()
    time.sleep(0.5)
# Each whole call would read at least 64 GiB.
with open("/proc/self/io") as counters:
    print(int(counters.readline().split()[1]) < 16 << 30)
"""
    assert run_script(script, huge_file).split() == ["interrupted", "True"]


def test_a_forked_process_fails_instead_of_waiting_for_threads(dumps):
    script = """
import os, sys, dumpscope
run = dumpscope.open(sys.argv[1])
if os.fork() == 0:
    try:
        run.diagnose()
    except dumpscope.DumpscopeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    assert "spawn" in run_script(script, dumps / "nan")
