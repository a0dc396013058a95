"""The seccomp filter that blocks system calls which namespaces leave open, in classic BPF."""

import struct

# `uname -m`: the kernel's AUDIT_ARCH value, and the column below that holds its call numbers.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

SOCKET = (41, 198)
DENIED = {
    # The user's keyrings and the kernel's log belong to no namespace.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "syslog": (103, 116),
    # These could take over the sandbox's first process, whose death ends all the others.
    "ptrace": (101, 117),
    "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438),
    # These hold memory that is counted against no process.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    # io_uring opens sockets past this filter. The others are large parts of the kernel that inference never needs.
    "io_uring_setup": (425, 425),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
}
# Unix, IPv4, IPv6 and netlink stay inside a network namespace. Some others, such as vsock, need not.
SOCKET_FAMILIES = (1, 2, 10, 16)

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _NO_SUCH_CALL, _NO_SUCH_FAMILY = 0x7FFF0000, 0x50000 | 38, 0x50000 | 97
_X32_CALLS = 0x40000000


def seccomp_filter(machine: str) -> bytes:
    """Denied calls fail as they would on a kernel built without them, so that libraries fall back."""
    architecture, column = ARCHITECTURES[machine]
    program = [
        _step(_LOAD, _ARCHITECTURE),
        _return_unless(architecture, _NO_SUCH_CALL),
        _step(_LOAD, _NUMBER),
        _return_if(_IF_AT_LEAST, _X32_CALLS, _NO_SUCH_CALL),
        *(_return_if(_IF_EQUAL, numbers[column], _NO_SUCH_CALL) for numbers in DENIED.values()),
        _return_unless(SOCKET[column], _ALLOW),
        _step(_LOAD, _FIRST_ARGUMENT),
        *(_return_if(_IF_EQUAL, family, _ALLOW) for family in SOCKET_FAMILIES),
        _step(_RETURN, _NO_SUCH_FAMILY),
    ]
    return b"".join(program)


def _step(operation: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, skip_if_true, skip_if_false, value)


def _return_if(test: int, value: int, verdict: int) -> bytes:
    return _step(test, value, skip_if_false=1) + _step(_RETURN, verdict)


def _return_unless(value: int, verdict: int) -> bytes:
    return _step(_IF_EQUAL, value, skip_if_true=1) + _step(_RETURN, verdict)
