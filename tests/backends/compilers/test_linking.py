"""Cases whose source is several PTX files."""

import pytest

from warpproof.backends import Case, Input, Output, run
from warpproof.model import InputError

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
KERNEL = """.extern .func (.param .b32 r) twice (.param .b32 x);
.visible .entry k(.param .u64 a, .param .u64 d) {
    .reg .b64 %p; .reg .b32 %v; .param .b32 given; .param .b32 got;
    ld.param.u64 %p, [a];
    ld.u32 %v, [%p];
    st.param.b32 [given], %v;
    call.uni (got), twice, (given);
    ld.param.b32 %v, [got];
    ld.param.u64 %p, [d];
    st.u32 [%p], %v;
}
.file 1 "kernel.cu"
"""
TWICE = """.file 1 "twice.cu"
.visible .func (.param .b32 r) twice (.param .b32 x) { // not a .section {
    .reg .b32 %v;
    .loc 1 2 3
    ld.param.b32 %v, [x];
    add.u32 %v, %v, %v;
    st.param.b32 [r], %v;
    ret;
}
"""


def case_of(folder, *texts):
    paths = [folder / f"{number}.ptx" for number in range(len(texts))]
    for path, text in zip(paths, texts):
        path.write_text(text)
    return Case(paths, [Input("a", "int32", (1,)), Output("d", "int32", (1,))], block=1)


def test_an_external_function_comes_from_another_file(tmp_path):
    assert run(case_of(tmp_path, HEADER + TWICE, HEADER + KERNEL), {"a": [21]})["d"][0] == 42


@pytest.mark.parametrize(
    ("others", "complaint"),
    [
        ([], "twice is not defined in this PTX"),
        ([HEADER + TWICE] * 2, "0.ptx and 1.ptx both define twice"),
        ([HEADER.replace("sm_80", "sm_90") + TWICE], "0.ptx has a newer .version or .target than 1.ptx"),
        ([HEADER + "nonsense"], "0.ptx:4"),
    ],
)
def test_files_that_do_not_fit_are_refused(tmp_path, others, complaint):
    with pytest.raises(InputError, match=complaint):
        run(case_of(tmp_path, *others, HEADER + KERNEL), {"a": [21]})
