from warpproof.backends import Output, Scalar
from warpproof.verify import prove


def test_of_many_fixed_values_the_first_are_named_and_the_rest_counted(cuda_case):
    source = "struct Words { int at[30]; };\n__global__ void k(int* d, Words words) { *d = words.at[29]; }"
    words = [Scalar(f"w{number}", "int32", number) for number in range(30)]
    args = ["d", [word.name for word in words]]
    result = prove(cuda_case(source, Output("d", "int32", (1,), expect="29"), *words, block=1, args=args))
    assert result and "w22 = 22, and 7 more as given." in result.message
