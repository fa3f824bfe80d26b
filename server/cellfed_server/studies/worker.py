"""A process that takes orders on standard input, and ends the moment that closes.

The sweep holds the other end, so not even a sweep that is killed outright leaves a worker behind.
"""

import os
import queue
import signal
import sys
import threading

from cellfed_client.flower_environment import keep_flower_offline
from cellfed_server.studies.orders import Order


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the sweep's to handle
    orders_in, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the user's code prints must not pass for an answer
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in orders_in:
            lines.put(line)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    keep_flower_offline()
    from cellfed_server.studies.execution import carry_out

    while True:
        answer = carry_out(Order.model_validate_json(lines.get()))
        sys.stdout.flush()
        answers.write(answer.model_dump_json().encode() + b"\n")


if __name__ == "__main__":
    try:
        main()
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)  # a normal exit would wait for the thread that listens
