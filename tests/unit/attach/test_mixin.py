from kayobe_kerbside.attach import mixin
from tests.support.site import MIXIN


def test_a_checkout_ships_the_mixin_beside_its_package():
    assert mixin.shipped() == MIXIN
