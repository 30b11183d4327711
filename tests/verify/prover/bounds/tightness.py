"""Prints the table of docs/error-bounds.md: for products of matrices, each bound over the worst error seen."""

from warpproof.verify import prove

from .test_kernels import gemm

LENGTHS = (16, 128, 1024)
PRODUCTS = {
    "f16, into f32": ("tiles", {}, "sm_90"),
    "the same on sm_80": ("tiles", {}, "sm_80"),
    "f16, into f16": ("tiles", {"sums": "float16", "SUM": "half"}, "sm_90"),
    "bf16, into f32": ("tiles", {"factors": "bfloat16", "IN": "__nv_bfloat16"}, "sm_90"),
    "f32, rounded to tf32": ("split", {"factors": "float32", "PARTS": 1}, "sm_90"),
    "f32, by `fma`": ("plain", {"factors": "float32", "PLAIN": "float"}, "sm_90"),
}


def cell(kernel, options, arch, length):
    (bound,) = prove(gemm(kernel, {"absolute": 1000.0}, K=length, **options), arch=arch).bounds
    return f"{bound.absolute:.1e} ({bound.absolute / bound.worst_seen:.1f})"


if __name__ == "__main__":
    for name, product in PRODUCTS.items():
        print(f"| {name} |", *(f"{cell(*product, length)} |" for length in LENGTHS), flush=True)
