import torch
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.segmenting.sliding import Sliding, with_ends


def test_a_long_reach_is_filled_with_the_mean_of_an_end_and_not_with_its_last_step():
    steps = torch.tensor([4.0, 0, 1, 1, 1, 0, 6])[:, None]
    assert with_ends(steps, 2)[:, 0].tolist() == [4, 4, 4, 0, 1, 1, 1, 0, 6, 6, 6]
    assert with_ends(steps, 32)[[0, 31, -32, -1], 0].tolist() == [2, 2, 3, 3]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=12).filter(any), st.sampled_from([1, 7, 70]))
def test_pieces_give_what_the_whole_does(sizes, reach):
    def means(rows):
        return rows.unfold(0, 2 * reach + 1, 1).mean(dim=2)

    steps, sliding = (
        torch.randn(sum(sizes), 2, generator=torch.Generator().manual_seed(0)),
        Sliding(means, reach),
    )
    parts = [sliding(piece, False) for piece in steps.split(sizes)] + [sliding(steps[:0], True)]
    found = torch.cat([part for part in parts if part is not None])
    torch.testing.assert_close(found, means(with_ends(steps, reach)))
