"""What hashlib, kyber-py and dilithium-py give for the inputs of each case of `kernels/standards`."""

import hashlib
import io
import re
from unittest.mock import patch

import numpy as np
from dilithium_py.ml_dsa.default_parameters import DEFAULT_PARAMETERS
from dilithium_py.ml_dsa.ml_dsa import ML_DSA
from dilithium_py.polynomials import polynomials
from dilithium_py.utilities import utils
from kyber_py.ml_kem import ML_KEM_768

KEM_RING, DSA_RING, DSA_Q = ML_KEM_768.R, polynomials.PolynomialRing(), 8380417
_STREAM_BYTES = 1008


def _stream(macros, given):
    """As `stream.cuh` has it."""
    stream = bytearray(at * 37 // 5 & 0x77 for at in range(_STREAM_BYTES))
    stream[macros["FREE_FROM"] : macros["FREE_FROM"] + len(given)] = given.tobytes()
    return bytes(stream)


def _sampled(macros, given, sample):
    """Of a stream that ends, the coefficients that do not change with what might follow it."""
    stream = _stream(macros, given)
    if (end := macros.get("STREAM_BYTES")) is None:
        return sample(stream)
    first, second = (np.array(sample(stream[:end] + filler * _STREAM_BYTES)) for filler in (b"\x11", b"\x22"))
    return first[: np.argmax(first != second)]


def _dsa_sampled(macros, given, sample):
    def from_stream(stream):
        with patch.multiple(polynomials, shake128=lambda _: io.BytesIO(stream), shake256=lambda _: io.BytesIO(stream)):
            return sample().coeffs

    return _sampled(macros, given, from_stream)


def _keccak(name, macros, message):
    digest = hashlib.new(name.replace("-", "_").replace("shake", "shake_"), message.tobytes())
    return {"digest": digest.digest(macros["DIGEST_BYTES"]) if "shake" in name else digest.digest()}


def _mlkem(name, macros, x):
    function, _, number = name.partition("-")
    match function:
        case "prf":
            return {"bits": hashlib.shake_256(x["seed"].tobytes() + x["nonce"].tobytes()).digest(192)}
        case "sample":
            return {"a_hat": _sampled(macros, x["given"], lambda stream: KEM_RING.ntt_sample(stream).coeffs)}
        case "binomial":
            return {"f": KEM_RING.cbd(x["bits"].tobytes(), int(number)).coeffs}
        case "compress":
            return {"string": KEM_RING((x["f"] % 3329).tolist()).compress(int(number)).encode(int(number))}
        case "decompress":
            return {"f": KEM_RING.decode(x["string"].tobytes(), int(number)).decompress(int(number)).coeffs}
        case "encode":
            return {"string": KEM_RING(x["f"].tolist()).encode(12)}
        case "decode":
            return {"f": KEM_RING.decode(x["string"].tobytes(), 12).coeffs}
    t_hat = x["ek"].tobytes()[:-32]
    return {"is_valid": [ML_KEM_768.M.decode_vector(t_hat, 3, 12).encode(12) == t_hat]}


def _respond(macros, w, y, c_s1, c_s2, c_t0):
    gamma1, gamma2, beta = macros["GAMMA1"], macros["GAMMA2"], macros["TAU"] * macros["ETA"]
    bounded = (y + c_s1, gamma1 - beta), (utils.low_bits(w - c_s2, 2 * gamma2, DSA_Q), gamma2 - beta), (c_t0, gamma2)
    is_refused = any(utils.check_norm_bound(value, bound, DSA_Q) for value, bound in bounded)
    hint = utils.make_hint(-c_t0, w - c_s2 + c_t0, 2 * gamma2, DSA_Q)
    return {"z": [y + c_s1], "outcome": [2 if is_refused else hint]}


def _hints(macros, x):
    dsa = ML_DSA(DEFAULT_PARAMETERS["ML_DSA_44"] | {"k": macros["ROWS"], "omega": macros["OMEGA"]})
    start = macros["COMMITMENT_BYTES"] + 576 * macros["COLUMNS"]
    if "h" in x:
        if x["h"].sum() > dsa.omega:
            return {"fits": [0]}
        hints = dsa._pack_h(dsa.M.vector([DSA_RING(row) for row in x["h"].tolist()]))
        return {"fits": [1], "signature": b"\xff" * start + hints}
    try:
        h = dsa._unpack_h(x["signature"].tobytes()[start : start + dsa.omega + dsa.k])
    except ValueError:
        return {"is_well_formed": [0]}
    return {"is_well_formed": [1], "h": [bit for row in range(dsa.k) for bit in h[row, 0].coeffs]}


def _hashed(name, macros, x):
    given = b"".join(array.tobytes() for array in x.values())
    if name == "seed":
        given += bytes([macros["ROWS"], macros["COLUMNS"]])
    elif name == "mask":
        given = given[:-1] + ((given[-1] + 1) * macros["COLUMNS"] - 1).to_bytes(2, "little")
    length = {"seed": 128, "mask": 576, "commitment": macros["COMMITMENT_BYTES"]}.get(name, 64)
    return {"digest": hashlib.shake_256(given).digest(length)}


def _mldsa(name, macros, x):
    if name.startswith("hash-"):
        return _hashed(name.removeprefix("hash-"), macros, x)
    eta, gamma1, gamma2, lists = macros["ETA"], macros["GAMMA1"], macros["GAMMA2"], {n: x[n].tolist() for n in x}
    match name:
        case "sample-matrix":
            return {"a_hat": _dsa_sampled(macros, x["given"], lambda: DSA_RING.rejection_sample_ntt_poly(b"", 0, 0))}
        case "sample-secret":
            return {"s": _dsa_sampled(macros, x["given"], lambda: DSA_RING.rejection_bounded_poly(b"", 0, eta))}
        case "sample-challenge":
            return {"c": _dsa_sampled(macros, x["given"], lambda: DSA_RING.sample_in_ball(b"", macros["TAU"]))}
        case "encode-secret":
            pairs = x["nibbles"][::2] + 16 * x["nibbles"][1::2]
            s = _dsa_sampled({"FREE_FROM": 0}, pairs, lambda: DSA_RING.rejection_bounded_poly(b"", 0, eta))
            return {"s": s, "string": DSA_RING(s).bit_pack_s(eta)}
        case "unpack-secrets":
            s, t0 = DSA_RING.bit_unpack_s(bytes(x["s_string"]), eta), DSA_RING.bit_unpack_t0(bytes(x["t0_string"]))
            return {"s": s.coeffs, "t0": t0.coeffs}
        case "power2round":
            t1, t0 = DSA_RING(lists["t"]).power_2_round(13)
            return {"t1": t1.coeffs[:1], "t0": t0.coeffs[:1]}
        case "pack-key":
            return {"t1_string": DSA_RING(lists["t1"]).bit_pack_t1(), "t0_string": DSA_RING(lists["t0"]).bit_pack_t0()}
        case "unpack-key":
            return {"t1": DSA_RING.bit_unpack_t1(bytes(x["string"])).coeffs}
        case "decompose":
            w1, w0 = DSA_RING(lists["w"]).decompose(2 * gamma2)
            return {"w1": w1.bit_pack_w(gamma2), "w0": w0.coeffs}
        case "use-hint":
            return {"w1": [utils.use_hint(h, w, 2 * gamma2, DSA_Q) for h, w in zip(lists["h"], lists["w"])]}
        case "pack-response":
            return {"string": DSA_RING(lists["z"]).bit_pack_z(gamma1)}
        case "unpack-mask":
            y = DSA_RING.bit_unpack_z(bytes(x["string"]), gamma1)
            return {"y": y.coeffs, "is_long": [y.check_norm_bound(gamma1 - macros["TAU"] * eta)]}
        case "respond":
            return _respond(macros, **{name: value for name, (value,) in lists.items()})
    return _hints(macros, x)


def expected(name, macros, inputs):
    """For some outputs, their first elements."""
    name = re.sub("-(thread|warp|block)$", "", name)
    if name.startswith("sha"):
        return _keccak(name, macros, inputs["message"])
    scheme, _, function = name.partition("-")
    return (_mlkem if scheme == "mlkem" else _mldsa)(function, macros, inputs)
