"""Runs a harness on a terminal, until the model has been sent some text. KEYS are typed at its prompts.

python3 person.py LOG.jsonl TEXT KEYS COMMAND...
"""

import fcntl
import os
import pty
import select
import signal
import struct
import sys
import termios
import time
from pathlib import Path

PATIENCE_SECONDS = 200


def main() -> int:
    log, text, keys, *command = sys.argv[1:]
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp(command[0], command)
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 60, 160, 0, 0))
    screen, deadline = b"", time.monotonic() + PATIENCE_SECONDS
    try:
        while text not in Path(log).read_text(encoding="utf-8", errors="replace"):
            if time.monotonic() > deadline:
                return 1
            if select.select([terminal], [], [], 0.2)[0]:
                screen += os.read(terminal, 65536)
            # A prompt ignores keys at first, and an empty line does nothing once it has gone.
            if keys and b"proceed?" in screen:
                time.sleep(0.2)
                os.write(terminal, keys.encode())
        return 0
    finally:
        os.killpg(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        sys.stdout.buffer.write(screen)


if __name__ == "__main__":
    sys.exit(main())
