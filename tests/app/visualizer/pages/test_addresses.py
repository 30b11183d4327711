"""What an address holds reaches its page, or is ignored."""

import pytest

from tests.app.visualizer.pages.visiting import grids, visit
from warpproof.app.visualizer.serving.navigation import PAGES
from warpproof.model import ARCHITECTURES


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.long
def test_each_page_opens_whatever_its_address_holds(name):
    keys = "part lesson instruction operand arch order from to case draft step lane method stage zoom n a sm pick seed"
    assert visit(name).title and visit(name, **dict.fromkeys(keys.split(), "<b>9" * 9)).title


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_each_architecture_can_be_chosen(arch):
    assert visit("workbench", arch=arch).selectbox(key="arch").value == arch
    app = visit("fragments", instruction="mma.m16n8k8.f16", arch=arch)
    assert app.selectbox(key="arch").value == arch and grids(app)
