"""A command on a real pseudo-terminal, whose screen an emulator keeps."""

from __future__ import annotations

import fcntl
import os
import select
import struct
import subprocess
import termios
from typing import Callable

import pyte

from harness import Env, Words, environment, eventually


class Terminal:
    def __init__(self, words: Words, env: Env | None = None, columns: int = 80, lines: int = 24) -> None:
        self.master, self.slave = os.openpty()
        self.screen = pyte.Screen(columns, lines)
        self.stream = pyte.ByteStream(self.screen)
        self.written = b""
        self.resize(columns, lines)
        self.first_modes = self.modes()
        # The shell outlives the command, as a user's does, and leaves the terminal's modes alone.
        self.shell = subprocess.Popen(
            [
                "setsid",
                "--ctty",
                "sh",
                "-c",
                'trap : INT QUIT; "$@"; echo "status $?"; sleep 600',
                "-",
                *map(str, words),
            ],
            env=environment({"TERM": "linux", "LC_ALL": "C.UTF-8", **(env or {})}),
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
        )

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.master)
        os.close(self.slave)
        self.shell.wait()

    def modes(self) -> object:
        return termios.tcgetattr(self.slave)

    def resize(self, columns: int, lines: int) -> None:
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def text(self) -> str:
        """Once the command has been quiet for a moment, so that it is not half drawn."""
        while select.select([self.master], [], [], 0.02)[0]:
            piece = os.read(self.master, 65536)
            self.written += piece
            self.stream.feed(piece)
        return "\n".join(line.rstrip() for line in self.screen.display)

    def until(self, condition: str | Callable[[str], object]) -> str:
        holds = (lambda text: condition in text) if isinstance(condition, str) else condition
        try:
            return eventually(lambda: text if holds(text := self.text()) else None)
        except AssertionError as failure:
            raise AssertionError(f"the screen stayed at\n{self.text()}") from failure
