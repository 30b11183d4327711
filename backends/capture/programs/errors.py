"""The errors that the runtime returns to a program, with the numbers of `cudaError_t`."""

from __future__ import annotations

from enum import IntEnum


class Code(IntEnum):
    INVALID_VALUE = 1
    MEMORY_ALLOCATION = 2
    INVALID_PITCH_VALUE = 12
    INVALID_SYMBOL = 13
    INVALID_MEMCPY_DIRECTION = 21
    INVALID_DEVICE_FUNCTION = 98
    INVALID_DEVICE = 101
    INVALID_RESOURCE_HANDLE = 400
    ILLEGAL_STATE = 401
    LAUNCH_OUT_OF_RESOURCES = 701
    HOST_MEMORY_ALREADY_REGISTERED = 712
    HOST_MEMORY_NOT_REGISTERED = 713
    COOPERATIVE_LAUNCH_TOO_LARGE = 720
    NOT_PERMITTED = 800
    NOT_SUPPORTED = 801
    STREAM_CAPTURE_UNSUPPORTED = 900
    STREAM_CAPTURE_INVALIDATED = 901
    STREAM_CAPTURE_MERGE = 902
    STREAM_CAPTURE_UNMATCHED = 903
    STREAM_CAPTURE_UNJOINED = 904
    STREAM_CAPTURE_ISOLATION = 905
    STREAM_CAPTURE_IMPLICIT = 906
    CAPTURED_EVENT = 907
    GRAPH_EXEC_UPDATE_FAILURE = 910
    INVALID_CLUSTER_SIZE = 912


class Refusal(Exception):
    """The call has no effect, and the program goes on."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(code, reason)
        self.code, self.reason = code, reason


def check_flags(flags: int, known: int) -> None:
    if flags & ~known:
        raise Refusal(Code.INVALID_VALUE, f"there is no flag {flags & ~known:#x}")
