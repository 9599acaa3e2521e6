"""Runs a command beside the scripted model, in a network namespace that has only loopback.

unshare --net python3 play.py SCRIPT.json LOG.jsonl PORT COMMAND...
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

from scripted_model import ScriptedServer

SET_INTERFACE_FLAGS = 0x8914
UP_AND_RUNNING = 0x41


def main() -> int:
    script, log, port, *command = sys.argv[1:]
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))
    with ScriptedServer(int(port), json.loads(Path(script).read_text(encoding="utf-8")), Path(log)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
