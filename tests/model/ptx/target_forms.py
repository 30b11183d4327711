"""One statement for each form of instruction that is modelled, to hold our target tables against NVIDIA's assembler."""

import re

from warpproof.model import SM_90
from warpproof.model.execution.code.special_registers import SPECIAL_REGISTERS, TIMERS
from warpproof.model.layouts.lookup import find_layouts
from warpproof.verify.conformance.generated.forms import integers, notation
from warpproof.verify.conformance.generated.forms.floats import FLOAT_FORMS
from warpproof.verify.conformance.generated.hopper.sparse import sparse_trials
from warpproof.verify.conformance.generated.hopper.warpgroups import warpgroup_trials
from warpproof.verify.conformance.generated.matrices import product_mnemonics, wmma_transfer_mnemonics

REGISTERS = ".reg .pred %p; .reg .b16 %h; .reg .b32 %r; .reg .b64 %x; .reg .f32 %f; .reg .f64 %g;"
_BY_BITS = {1: "%p", 16: "%h", 32: "%r", 64: "%x"}
_SCOPES = "[.cta .cluster .gpu .sys]"
_SHARED = "[_ .shared .shared::cta]"
_EVICTIONS = "[evict~normal evict~unchanged evict~first evict~last no~allocate]"
_VIDEO = "[vadd vsub vabsdiff vmin vmax]"
# As the patterns of `forms`, but an address stands in parentheses, and ~ is an underscore.
_PATTERNS = f"""
    ld[_ .weak .volatile][_ .global .shared .shared::cta].[b32 f32] %r, (%x)
    st[_ .weak .volatile][_ .global .shared .shared::cta].u32 (%x), %r
    ld.[local const].u32 %r, (%x)
    ld.[param param::entry].u64 %x, (d)
    ld.[relaxed acquire]{_SCOPES}[_ .global .shared].u32 %r, (%x)
    st.[relaxed release]{_SCOPES}[_ .global .shared].u32 (%x), %r
    ld.mmio.relaxed.sys.global.u32 %r, (%x)
    st.mmio.relaxed.sys.global.u32 (%x), %r
    ld.global[.ca .cg .cs .lu .cv .nc .cg.nc].u32 %r, (%x)
    st.global.[wb cg cs wt].u32 (%x), %r
    ld.global[_ .nc].L1::{_EVICTIONS}.u32 %r, (%x)
    st.global.L1::{_EVICTIONS}.u32 (%x), %r
    ld.global[_ .nc].L2::[64B 128B 256B].u32 %r, (%x)
    ld.global[_ .nc].L2::cache~hint.u32 %r, (%x), %x
    st.global.L2::cache~hint.u32 (%x), %r, %x
    ld.global.v4.u32 {{%r, %r, %r, %r}}, (%x)
    ldu[_ .global].u32 %r, (%x)
    {{ .reg .b128 %q; mov.b128 %q, {{%x, %x}}; }}
    {{ .reg .b128 %q; ld[_ .relaxed.gpu .relaxed.sys].global.b128 %q, (%x); }}
    {{ .reg .b128 %q; st[_ .relaxed.gpu .relaxed.sys].global.b128 (%x), %q; }}
    atom[_ .relaxed .acquire .release .acq~rel][_ .cta .cluster .gpu .sys]{_SHARED}.add.u32 %r, (%x), %r
    red[_ .relaxed .release][_ .cta .cluster .gpu .sys]{_SHARED}.add.u32 (%x), %r
    atom.global.add.L2::cache~hint.u32 %r, (%x), %r, %x
    red.global.add.L2::cache~hint.u32 (%x), %r, %x
    atom.global.cas.b16 %h, (%x), %h, %h
    atom.global.add.v2.f32 {{%f, %f}}, (%x), {{%f, %f}}
    red.global.add.v4.f32 (%x), {{%f, %f, %f, %f}}
    red.global.[add min max].noftz.v2.[f16 bf16] (%x), {{%h, %h}}
    red.global.[add min max].noftz.v2.[f16x2 bf16x2] (%x), {{%r, %r}}
    cvta[_ .to].[global shared shared::cta local const param].u64 %x, %x
    isspacep.[global shared shared::cta local const param] %p, %x
    cp.async.[ca cg].[shared shared::cta].global[_ .L2::64B .L2::128B .L2::256B] (%x), (%x), 16[_ ,%r ,%p]
    cp.async.ca.shared.global.L2::cache~hint (%x), (%x), 16, %x
    cp.async.[commit~group wait~all]
    cp.async.wait~group 1
    cp.async.mbarrier.arrive[_ .noinc]{_SHARED}.b64 (%x)
    mbarrier.init{_SHARED}.b64 (%x), %r
    mbarrier.inval{_SHARED}.b64 (%x)
    mbarrier.[arrive arrive~drop][_ .release.cta .release.cluster .relaxed.cta]{_SHARED}.b64 [%x ~], (%x)[_ ,%r]
    mbarrier.[arrive arrive~drop].noComplete[_ .release.cta].shared.b64 [%x ~], (%x), %r
    mbarrier.[test try]~wait[_ .acquire.cta .acquire.cluster .relaxed.cta]{_SHARED}.b64 %p, (%x), %x
    mbarrier.[test try]~wait.parity.shared.b64 %p, (%x), %r
    mbarrier.try~wait.shared.b64 %p, (%x), %x, %r
    membar.[cta gl sys]
    fence[_ .sc .acq~rel .acquire .release]{_SCOPES}
    [fence membar].proxy.alias
    fence.proxy.async[_ .global .shared::cta]
    bar[_ .cta].sync [0 %r][_ ,32 ,%r]
    bar[_ .cta].arrive 0, 32
    barrier[_ .cta].[sync arrive][_ .aligned] 0, 32
    [bar barrier][_ .cta].red.popc.u32 %r, 0, %p
    bar.warp.sync %r
    activemask.b32 %r
    elect.sync %r|%p, %r
    nanosleep.u32 %r
    prefetch[_ .global .local].[L1 L2] (%x)
    prefetchu.L1 (%x)
    prefetch.global.L2::evict~[last normal] (%x)
    applypriority[_ .global].L2::evict~normal (%x), 128
    createpolicy.fractional.L2::evict~last.b64 %x
    createpolicy.cvt.L2.b64 %x, %x
    pmevent[_ .mask] 1
    griddepcontrol.[launch~dependents wait]
    {{ T: .branchtargets L; brx.idx %r, T; L: }}
    {_VIDEO}[_ 2 4].u32.u32.u32[_ .add] %r, %r, %r, %r
    vavrg[2 4].u32.u32.u32 %r, %r, %r, %r
    vset[2 4].u32.u32.lt %r, %r, %r, %r
    vset.u32.u32.lt %r, %r, %r
    [vshl vshr].u32.u32.u32.clamp %r, %r, %r
    [ex2 lg2 sin cos rsqrt rcp sqrt].approx[_ .ftz].f32 %f, %f
    div.[approx full].f32 %f, %f, %f
    [rsqrt.approx rsqrt.approx.ftz rcp.approx.ftz].f64 %g, %g
    tanh.approx.f32 %f, %f
    [tanh.approx.f16 tanh.approx.bf16 ex2.approx.f16 ex2.approx.ftz.bf16] %h, %h
    [tanh.approx.f16x2 tanh.approx.bf16x2 ex2.approx.f16x2 ex2.approx.ftz.bf16x2] %r, %r
    ldmatrix.sync.aligned.m8n8.x1[_ .trans]{_SHARED}.b16 {{%r}}, (%x)
    stmatrix.sync.aligned.m8n8.x1[_ .trans]{_SHARED}.b16 (%x), {{%r}}
    ldmatrix.sync.aligned.m16n16.x1.trans{_SHARED}.b8 {{%r, %r}}, (%x)
    [add sub mul][_ .rz][_ .ftz].f32x2 %x, %x, %x
    fma.rn[_ .ftz].f32x2 %x, %x, %x, %x
    [min max][_ .ftz][_ .NaN][_ .abs].f32 %f, %f, %f, %f
    cvt.rn.satfinite[_ .relu].[e4m3x2 e5m2x2].bf16x2 %h, %r
    cvt.rn.bf16x2.[e4m3x2 e5m2x2] %r, %h
    movmatrix.sync.aligned.m8n8.trans.b16 %r, %r
    wmma.load.a.sync.aligned.row.m16n16k16.[global shared shared::cta].s8 {{%r, %r}}, (%x), %r
    trap
"""
_SIGNALS = "mbarrier::complete~tx::bytes"
_HINTED = "L2::cache~hint"
_HOPPER_PATTERNS = f"""
    ld.shared::cluster.u32 %r, (%x)
    st.shared::cluster.u32 (%x), %r
    atom.shared::cluster.add.u32 %r, (%x), %r
    red.shared::cluster.add.u32 (%x), %r
    cvta[_ .to].shared::cluster.u64 %x, %x
    isspacep.shared::cluster %p, %x
    mapa[_ .shared::cluster].u64 %x, %x, %r
    getctarank[_ .shared::cluster].u64 %r, %x
    barrier.cluster.arrive[_ .release .relaxed][_ .aligned]
    barrier.cluster.wait[_ .acquire][_ .aligned]
    mbarrier.[arrive arrive~drop][_ .expect~tx].release.cluster.shared::cluster.b64 ~, (%x), %r
    mbarrier.[arrive arrive~drop].expect~tx[_ .relaxed.cta]{_SHARED}.b64 %x, (%x), %r
    mbarrier.[expect complete]~tx[_ .relaxed.cta .relaxed.cluster][_ .shared .shared::cluster].b64 (%x), %r
    fence.mbarrier~init.release.cluster
    fence.proxy.async.shared::cluster
    fence.proxy.tensormap::generic.release{_SCOPES}
    fence.proxy.tensormap::generic.acquire{_SCOPES} (%x), 128
    prefetch[_ .const .param].tensormap (%x)
    tensormap.replace.tile.global~address[_ .global .shared::cta].b1024.b64 (%x), %x
    tensormap.replace.tile.global~stride.b1024.b64 (%x), 0, %x
    tensormap.replace.tile.[box~dim global~dim element~stride].b1024.b32 (%x), 0, %r
    tensormap.replace.tile.[rank elemtype interleave~layout swizzle~mode fill~mode].b1024.b32 (%x), 0
    tensormap.cp~fenceproxy.global.shared::cta.tensormap::generic.release{_SCOPES}.sync.aligned (%x), (%x), 128
    cp.async.bulk.shared::[cta cluster].global.{_SIGNALS} (%x), (%x), %r, (%x)
    cp.async.bulk.shared::cluster.global.{_SIGNALS}.multicast::cluster.{_HINTED} (%x), (%x), %r, (%x), %h, %x
    cp.async.bulk.shared::cluster.shared::cta.{_SIGNALS} (%x), (%x), %r, (%x)
    cp.async.bulk.global.shared::cta.bulk~group (%x), (%x), %r
    cp.reduce.async.bulk.global.shared::cta.bulk~group.[add.f64 add.noftz.bf16 min.f16 xor.b64] (%x), (%x), %r
    cp.reduce.async.bulk.shared::cluster.shared::cta.{_SIGNALS}.[add.u64 inc.u32] (%x), (%x), %r, (%x)
    cp.async.bulk.prefetch.L2.global (%x), %r
    cp.async.bulk.tensor.1d.shared::[cta cluster].global[_ .tile].{_SIGNALS} (%x), (%x, {{%r}}), (%x)
    cp.async.bulk.tensor.1d.shared::cluster.global.{_SIGNALS}.multicast::cluster (%x), (%x, {{%r}}), (%x), %h
    cp.async.bulk.tensor.2d.global.shared::cta.bulk~group.{_HINTED} (%x, {{%r, %r}}), (%x), %x
    cp.reduce.async.bulk.tensor.1d.global.shared::cta.[add max xor].bulk~group (%x, {{%r}}), (%x)
    cp.async.bulk.prefetch.tensor.1d.L2.global (%x, {{%r}})
    cp.async.bulk.commit~group
    cp.async.bulk.wait~group[_ .read] 0
    st.async[_ .weak][_ .shared::cluster].{_SIGNALS}.[b32 f32] (%x), %r, (%x)
    red.async.relaxed.cluster[_ .shared::cluster].{_SIGNALS}.[add.u32 xor.b32] (%x), %r, (%x)
    wgmma.[fence commit~group].sync.aligned
    wgmma.wait~group.sync.aligned 0
    setmaxnreg.[inc dec].sync.aligned.u32 64
"""


def _written_out():
    for pattern in (_PATTERNS.strip() + _HOPPER_PATTERNS.rstrip()).split("\n"):
        for form in notation.expand(pattern.strip()):
            yield form.text.replace("~", "_").replace("(", "[").replace(")", "]")


def _lane_statements():
    def register(kind):
        return "[%x]" if kind in notation.SPACES else _BY_BITS[notation.kind_bits(kind)]

    atomic = integers.INTEGER_ATOMIC_FORMS + integers.FLOAT_ATOMIC_FORMS
    for form in integers.INTEGER_FORMS + integers.SHUFFLE_FORMS + integers.COLLECTIVE_FORMS + FLOAT_FORMS + atomic:
        yield from form.statements(register, register)


def _matrix_statements():
    def vector(fragment):
        register = {"f32": "%f", "f64": "%g"}.get(fragment.element_type, "%r")
        return "{" + ", ".join([register] * fragment.layout.registers) + "}"

    for mnemonic in product_mnemonics(SM_90):
        a, b, c, d = map(vector, find_layouts(mnemonic).fragments)
        yield f"{mnemonic} {d}, {a}, {b}, {c}"
    for mnemonic in wmma_transfer_mnemonics(SM_90):
        registers = vector(find_layouts(mnemonic).fragments[0])
        yield f"{mnemonic} {registers}, [%x]" if ".load." in mnemonic else f"{mnemonic} [%x], {registers}"


def _sparse_and_warpgroup_statements():
    for make in sparse_trials(SM_90, 0, 1) + warpgroup_trials(0, 1):
        trial = make()
        (statement,) = (line for line in trial.body if line.startswith(trial.legend["sums"]))
        if ".f32." in statement:
            statement = re.sub(r"%[cd]_\d+", "%f", statement)
        yield re.sub(r"%[a-e]_\d+", "%r", re.sub("%[ab]_descriptor", "%x", statement)).replace("%adds", "%p")


def _special_registers():
    for name in (*SPECIAL_REGISTERS, *TIMERS):
        forms = {"%clock64": "u64 %x", "%globaltimer": "u64 %x", "%is_explicit_cluster": "pred %p"}
        yield f"mov.{forms.get(name, 'u32 %r')}, {name}"


_SOURCES = _written_out, _lane_statements, _matrix_statements, _sparse_and_warpgroup_statements, _special_registers
STATEMENTS = [*dict.fromkeys(statement for source in _SOURCES for statement in source())]
FIRST_LINE = 5


def module(statements, version, target):
    """Statement i is on line FIRST_LINE + i."""
    head = f".version {version[0]}.{version[1]}\n.target {target}\n.address_size 64\n"
    body = "".join(f"{statement}\n" if statement[0] == "{" else f"{statement};\n" for statement in statements)
    return f"{head}.entry k(.param .u64 d) {{ {REGISTERS}\n{body}}}\n"
