import weakref

import numpy as np

from recfunnel.flows.tasks import leaving_no_garbage


def test_what_a_step_left_in_a_cycle_is_freed_before_the_next():
    with leaving_no_garbage():
        cycle = [np.zeros(1)]
        cycle.append(cycle)
        array = weakref.ref(cycle[0])
        del cycle
    assert array() is None
