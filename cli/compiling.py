"""Print a notice when numba compiles kernels, which it does on the first run after installation."""

import logging

from .output import print_note

COMPILATION_NOTICE = "Compiling to machine code. This happens only once, so later runs are faster."


def install_compilation_notice() -> None:
    """Print `COMPILATION_NOTICE` once, if this process compiles a kernel that is cached on disk."""
    logger = logging.getLogger("evolvent.compiling")
    logger.setLevel(logging.INFO)
    logger.handlers = [_NoticeHandler()]


class _NoticeHandler(logging.Handler):
    has_printed = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.has_printed:
            self.has_printed = True
            print_note(COMPILATION_NOTICE)
