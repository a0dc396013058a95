"""The first code to run in the sandbox, on the script's interpreter: `launcher PROCESSES SCRIPT FOLDER...`.

It hands the folders to the parent through the socket on its stdin, which tells the parent that the sandbox stands.
Anything that goes wrong before that is the machine's fault, and anything after it the script's.
That interpreter may be old, so ruff holds this file to Python 3.7.
"""

import os
import sys


def launch(processes: str, script: str, *folders: str) -> None:
    import resource
    import socket
    import struct

    for kind, wanted in ((resource.RLIMIT_NPROC, int(processes)), (resource.RLIMIT_CORE, 0)):
        ceiling = resource.getrlimit(kind)[1]
        value = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(kind, (value, value))
    handles = struct.pack(f"{len(folders)}i", *(os.open(folder, os.O_RDONLY) for folder in folders))
    parent = socket.socket(fileno=os.dup(0))
    parent.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, handles)])
    if parent.recv(1):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.execv(sys.executable, [sys.executable, script])


if __name__ == "__main__":
    launch(*sys.argv[1:])
