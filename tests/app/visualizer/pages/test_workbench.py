"""The workbench: editing, links, uploads, and stepping to what went wrong."""

import io
import json

import numpy as np
import pytest

from tests.app.visualizer.pages.visiting import (
    address_of,
    checked,
    drawn,
    edit,
    editor,
    grids,
    marked,
    marked_lines,
    numbers,
    press,
    tables,
    texts,
    type_in,
    upload,
    visit,
    words,
)
from tests.paths import EXAMPLES
from warpproof.app.visualizer.jobs.drafts.draft import Draft
from warpproof.app.visualizer.jobs.drafts.starts import starting_draft
from warpproof.app.visualizer.jobs.kernel_jobs import prove_draft
from warpproof.app.visualizer.pages import workbench
from warpproof.app.visualizer.widgets import waiting
from warpproof.backends import trace

ENDLESS = "__global__ void f(int* x) { for (int i = 0; x[0] == 0; i++) x[1 + threadIdx.x] += i; }"
ONE_BUFFER = 'source = "k.cu"\n[[arg]]\nname = "x"\ndtype = "int32"\nshape = [64]\noutput = true\n'


def test_a_counterexample_opens_where_it_goes_wrong():
    app = press(visit("workbench"), "Prove")
    assert "refuted" in words(app) and "at product.cu:20" in words(app)
    assert marked(grids(app)["D"], "wrong") == [(0, 0)] and abs(numbers(grids(app)["D"])[0, 0]) > 2048
    earlier = numbers(grids(app)["C"])
    np.testing.assert_array_equal(numbers(grids(press(app, "← MMA"))["D"]), earlier)
    assert not marked(grids(app)["D"], "wrong")
    assert "at product.cu:20" not in words(press(app, "Line →")).partition("Step ")[2]
    assert marked(grids(press(app, "Where it goes wrong"))["D"], "wrong") == [(0, 0)]


def test_a_line_back_undoes_a_line_forward():
    app, starts = visit("workbench", do="run"), []
    for _ in range(2):
        starts.append(app.slider(key="step").value)
        press(app, "Line →")
    assert starts[0] == 0 < starts[1] < app.slider(key="step").value
    assert [press(app, "← Line").slider(key="step").value for _ in starts] == starts[::-1]
    assert app.button(key="← Line").disabled


def test_a_fault_opens_at_its_lane():
    app = visit("workbench", case="examples/missing-barrier", do="run")
    assert "Lane 1 faults" in words(app) and marked(grids(app)["Registers"], "wrong") == [(1, 0)]


@pytest.mark.parametrize(
    ("kernel", "claim", "message"),
    [
        ("__global__ void f(int* x) { <b>oops</b> }", ONE_BUFFER, "k.cu:1: CUDA compile error"),
        (ENDLESS, ONE_BUFFER + "rnage = [0, 1]", "case.toml:7: unknown key rnage"),
        (ENDLESS, ONE_BUFFER.replace("k.cu", "../k.cu"), "plain file name"),
        (".version 8.0", ONE_BUFFER, 'source = "k.ptx"'),
        (ENDLESS, ONE_BUFFER, "endless loop"),
    ],
)
def test_an_error_keeps_what_was_typed(monkeypatch, kernel, claim, message):
    monkeypatch.setattr(workbench, "_RUN_SECONDS", 4 if message == "endless loop" else 100)
    app = press(edit(visit("workbench"), kernel, claim), "Run")
    assert any(message in text.value for text in app.text) and not any("oops" in each.value for each in app.markdown)
    assert texts(app) == {"kernel": kernel, "case": claim}


def test_a_link_carries_an_edit_and_waits_for_a_click(monkeypatch, tmp_path):
    kernel = "__global__ void f(int* x) { x[threadIdx.x] = 7; }  // é"
    sender = edit(visit("workbench"), kernel, ONE_BUFFER)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    app = visit("workbench", **address_of(sender), do="run")
    assert texts(app)["kernel"] == kernel and "came with the link" in words(app) and not drawn(app)
    assert numbers(grids(press(app, "Run"))["x"]).sum() == 7 * 32


def test_a_case_has_its_own_architecture_and_flags():
    kernel = "__global__ void f(int* x) { x[0] = __CUDA_ARCH__ + MORE; }"
    app = press(edit(visit("workbench"), kernel, f'arch = "sm_80"\nflags = ["-DMORE=1"]\n{ONE_BUFFER}'), "Run")
    assert numbers(grids(app)["x"]).sum() == 801 and "on sm_80" in words(app)
    assert numbers(grids(checked(app.selectbox(key="arch").set_value("sm_86").run()))["x"]).sum() == 861


def test_flags_from_a_link_or_an_upload_wait_for_a_click(monkeypatch):
    started = []
    monkeypatch.setattr(workbench, "result_of", lambda _label, _work, draft, *_, **__: started.append(draft.case))
    first, second = (f'flags = ["-D{name}"]\n{ONE_BUFFER}' for name in "AB")
    app = visit("workbench", draft=Draft("", first).link(), do="prove")
    assert not started and press(app, "Run") and started == [first, first]
    press(upload(app, {"case.toml": second.encode()}), "Replace")
    app.query_params["do"] = "run"  # As the browser's Back button would.
    assert "came with the upload" in words(checked(app.run())) and second not in started
    assert press(app, "Run") and started[-2:] == [second, second]


def test_uploads():
    app = visit("workbench")
    before = texts(app)["kernel"]
    checked(app.file_uploader[0].set_value([("k.cu", ENDLESS.encode("utf-16"), "text/plain")]).run())
    assert "k.cu is not UTF-8" in words(app) and texts(app)["kernel"] == before
    saved = b'\xef\xbb\xbf#include "seven.h"\r\n__global__ void f(int* x) { x[0] = SEVEN; }\r\n'
    files = {"my kernel.cu": saved, "case.toml": ONE_BUFFER.encode(), "seven.h": b"#define SEVEN 7"}
    checked(app.file_uploader[0].set_value([(name, content, "text/plain") for name, content in files.items()]).run())
    assert numbers(grids(press(app, "Run"))["x"]).sum() == 7
    assert "seven.h" in words(press(press(app, "Remove these"), "Run")).partition("compile error")[2]


def storing(value):
    return f"__global__ void f(int* x) {{ x[0] = {value}; }}"


def test_a_second_kernel_is_kept_beside_the_first():
    app = upload(visit("workbench"), {"k.cu": storing(1).encode(), "case.toml": ONE_BUFFER.encode()})
    upload(app, {"two.cu": storing(2).encode()})
    assert texts(app)["kernel"] == storing(1) and "two.cu is not compiled" in words(app)
    assert texts(press(app, "Use as the kernel"))["kernel"] == storing(2) and "k.cu is not compiled" in words(app)
    assert numbers(grids(press(app, "Run"))["x"]).sum() == 2


def test_a_case_that_comes_to_name_an_upload_runs_that_file():
    app = upload(edit(visit("workbench"), storing(1), ONE_BUFFER), {"two.cu": storing(2).encode()})
    checked(type_in(app, {"case": ONE_BUFFER.replace("k.cu", "two.cu")}).run())
    assert (texts(app)["kernel"], texts(app)["file k.cu"]) == (storing(2), storing(1))
    assert numbers(grids(press(app, "Run"))["x"]).sum() == 2


def test_sources_may_be_listed():
    app = edit(visit("workbench"), storing("SEVEN"), ONE_BUFFER.replace('"k.cu"', '["seven.cu", "k.cu"]'))
    upload(app, {"seven.cu": b"constexpr int SEVEN = 7;"})
    assert numbers(grids(press(app, "Run"))["x"]).sum() == 7 and "unused" not in words(app)
    assert numbers(grids(press(edit(app, storing(3), ONE_BUFFER.replace('"k.cu"', '["k.cu"]')), "Run"))["x"]).sum() == 3


def test_arrays_by_another_name_are_offered_as_the_inputs():
    np.savez(archive := io.BytesIO(), x=np.full(64, 2, np.int32))
    app = upload(edit(visit("workbench"), storing(9), ONE_BUFFER + "input = true"), {"mine.npz": archive.getvalue()})
    assert "mine.npz is not read" in words(app)
    assert numbers(grids(press(press(app, "Use as the inputs"), "Run"))["x"]).sum() == 9 + 2 * 63


def test_a_missing_gpu_is_said_to_be_missing():
    text = words(visit("workbench", case="chain", do="compare"))
    assert ("no NVIDIA GPU" in text or "same bits" in text) and "--backend" not in text


def test_an_amx_case_is_proved():
    assert "**proved**" in words(visit("workbench", case="examples/amx-outer-product", do="prove"))


def marked_line(app):
    """The source file that is listed, and the text of its line that is marked as wrong."""
    data = next(json.loads(each.proto.json) for each in app.get("bidi_component") if "stops" in each.proto.json)
    content, (line, is_wrong) = json.loads(data["content"]), data["picked"]
    return content["title"], dict(content["lines"])[line].strip() if is_wrong else None


def test_a_run_of_some_blocks_says_so_and_opens_on_one_of_them():
    kernel = "__global__ void f(int* x) { x[blockIdx.x] = 1; }"
    app = press(edit(visit("workbench"), kernel, f"grid = 64\nblocks = [5, 9]\n{ONE_BUFFER}range = [1, 1]"), "Run")
    assert "in the part that ran" in words(app) and "Only 2 of the 64 blocks ran" in words(app)
    assert app.selectbox(key="block").options == ["5", "9"] and "Step 0 of" in words(app)


@pytest.mark.parametrize("action", ["Run", "Prove"])
@pytest.mark.parametrize("file", ["k.cu", "plain.cu"])
def test_a_fault_in_the_reference_marks_the_reference(action, file):
    plain = "\n__global__ void plain(int* x) {\n  x[threadIdx.x + 64] = 1;\n}"
    case = f'kernel = "f"\n{ONE_BUFFER}expect = "reference(x)"\n[reference]\nkernel = "plain"\nsource = "{file}"'
    app = edit(visit("workbench"), storing(1) + plain, case)
    if file == "plain.cu":
        upload(edit(app, storing(1), case), {file: plain.encode()})
    assert "in the reference" in words(press(app, action))
    assert marked_line(app) == (file, "x[threadIdx.x + 64] = 1;")
    assert marked_lines(app) == [("kernel" if file == "k.cu" else "file plain.cu", "x[threadIdx.x + 64] = 1;")]


def test_both_accesses_of_a_race_are_a_click_apart():
    app = visit("workbench", case="examples/missing-barrier", do="run")
    assert marked_line(press(app, "The other access"))[1].startswith("tile[threadIdx.y][threadIdx.x] =")
    assert "Lane 0 writes 4 bytes at byte 132 of tile" in words(app) and app.number_input(key="warp").value == 1
    assert marked_line(press(app, "Where it goes wrong"))[1].startswith("b[threadIdx.y]")


def test_a_race_within_one_instruction_shows_the_other_lane():
    app = press(press(edit(visit("workbench"), storing("threadIdx.x"), ONE_BUFFER), "Run"), "The other access")
    assert "lane 31 writes at the same instruction" in words(app) and marked_line(app)[1]


def test_a_claim_that_fails_in_a_run_opens_at_the_store():
    kernel = "__global__ void f(int* x) {\n  int i = threadIdx.x;\n  x[i] = i == 37 ? 5 : 1;\n}"
    app = press(edit(visit("workbench"), kernel, f"block = 64\n{ONE_BUFFER}range = [1, 1]"), "Run")
    assert "Lane 5 writes 4 bytes at byte 148 of x" in words(app) and marked_line(app)[1].startswith("x[i] =")
    assert marked_lines(app) == [("kernel", "x[i] = i == 37 ? 5 : 1;")]
    assert "is stored here" not in words(press(app, "← Step"))
    assert "The wrong x[37] is stored here" in words(press(app, "Where it goes wrong"))
    assert "No thread stores x[32]" in words(press(edit(app, kernel, f"{ONE_BUFFER}range = [1, 1]"), "Run"))


def test_mma_goes_to_a_product_however_far_it_is():
    kernel = """__global__ void f(int* x) {
      int a = threadIdx.x, b = 0;
      #pragma unroll 1
      for (int i = 0; i < 1500; i++) a = a * a + i;
      asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%0}, {%0}, {%0, %1};" : "+r"(a), "+r"(b));
      x[threadIdx.x] = a + b;
    }"""
    app = press(press(edit(visit("workbench"), kernel, ONE_BUFFER), "Run"), "MMA →")
    assert app.slider(key="step").value > 4000 and "at k.cu:5" in words(app) and "D" in grids(app)
    assert app.button(key="← MMA").disabled and app.button(key="MMA →").disabled


def test_an_edit_stops_the_proof_that_it_hides(monkeypatch):
    monkeypatch.setattr(waiting, "_PATIENCE_SECONDS", 0)
    draft = starting_draft("lac1024-schoolbook")
    app = visit("workbench", case="lac1024-schoolbook", do="prove")
    del app.query_params["do"]  # As a visit to another page would.
    assert "Proving: " in words(checked(app.run())) and waiting.is_running(prove_draft, draft, None)
    edit(app, draft.kernel + "\n", draft.case)
    assert not waiting.is_running(prove_draft, draft, None)


def test_advice_names_no_flag():
    kernel = ".version 8.0\n.target sm_90\n.address_size 64\n.entry f(.param .u64 x) { ret; }"
    app = press(edit(visit("workbench", arch="sm_80"), kernel, ONE_BUFFER.replace("k.cu", "k.ptx")), "Run")
    assert "choose the architecture sm_90" in words(app) and "--arch" not in words(app)


ADD = "__global__ void add(const float* a, const float* b, float* c) { int i = threadIdx.x; c[i] = a[i] + b[i]; }"


@pytest.mark.long
@pytest.mark.parametrize("start", ["examples/half-precision", "examples/amx-outer-product", "chain"])
def test_a_pasted_kernel_is_offered_a_case(start):
    app = visit("workbench", case=start)
    offer = texts(press(edit(app, ADD, texts(app)["case"]), "Run"), "offer")["case.toml"]
    assert any("shape = [256]" in line for _, line in marked_lines(app, "offer")) and "defines" not in offer
    type_in(app, {"case.toml": offer.replace("256", "32")}, "offer")
    shown = grids(press(app, "Use this case and run"))
    assert "**ran**" in words(app) and not editor(app, "offer") and "block = 32" in texts(app)["case"]
    np.testing.assert_allclose(numbers(shown["c"]), numbers(shown["a"]) + numbers(shown["b"]), atol=0.01)


def test_an_edited_kernel_that_fits_its_case_is_offered_no_other():
    draft = starting_draft("examples/missing-barrier")
    app = press(edit(visit("workbench"), draft.kernel + "// edited", draft.case), "Run")
    assert "**fault**" in words(app) and not editor(app, "offer")


def test_a_fault_in_a_header_marks_its_line_and_the_call_and_is_mended_there():
    header = "__device__ void put(int* x) {\n  x[threadIdx.x + 64] = 1;\n}"
    app = edit(visit("workbench"), '#include "put.h"\n__global__ void f(int* x) {\n  put(x);\n}', ONE_BUFFER)
    press(upload(app, {"put.h": header.encode()}), "Run")
    assert marked_lines(app) == [("file put.h", "x[threadIdx.x + 64] = 1;"), ("kernel", "put(x);")]
    checked(type_in(app, {"file put.h": header.replace("64", "32")}).run())
    assert not marked_lines(app) and "**fault**" not in words(app)
    assert "**ran**" in words(press(app, "Run")) and not marked_lines(app)


def test_a_mistake_in_the_case_is_marked_in_the_case():
    app = press(edit(visit("workbench"), storing(1), ONE_BUFFER + "rnage = [0, 1]"), "Run")
    assert marked_lines(app) == [("case", "rnage = [0, 1]")]


@pytest.mark.long
def test_a_pipeline_is_stepped_through_its_products_and_its_copies():
    app = press(visit("workbench", case="examples/hopper-pipeline", do="run", warp=1), "MMA →")
    assert "rows 16 to 31 of D" in words(app) and "B is read from byte 2048 of stages" in words(app)
    a, b, d = (numbers(grids(app)[name]) for name in "ABD")
    np.testing.assert_array_equal(a @ b, d)
    steps = trace(EXAMPLES / "hopper-pipeline", warp=4)
    copy = [step.number for step in steps if "bulk.tensor" in step.text][1]
    app = visit("workbench", case="examples/hopper-pipeline", do="run", warp=4, step=copy)
    assert (
        "reads 1,024 bytes from byte 0 to 3007 of b, and writes 1,024 bytes from byte 2048 to 3071 of stages."
        in words(app)
    )


@pytest.mark.long
def test_a_proved_bound_is_shown_with_its_lines():
    app = press(visit("workbench", case="examples/error-bound"), "Prove")
    assert "**proved**" in words(app) and "The error of y is at most 0.0235" in words(app)
    assert [row[0] for row in tables(app)[0]] == ["layer.cu:22", "layer.cu:8"]
    assert all("__float2half" in row[2] for row in tables(app)[0])
