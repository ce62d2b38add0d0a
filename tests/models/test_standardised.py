import pytest
import torch

from ocp_mmaction.models.standardised import StandardisedPooling


@pytest.mark.parametrize("channels", [3, 4000])
def test_means_leave_out_the_padding_in_a_batch_of_any_size(channels):
    torch.manual_seed(0)
    videos = [torch.randn(steps, channels).half() for steps in (100, 1, 37)]
    x = torch.nn.utils.rnn.pad_sequence(videos, batch_first=True, padding_value=torch.nan)
    means = StandardisedPooling([channels], with_mean=True, filter_rate=1)(x, [100, 1, 37])[:, -channels:]
    torch.testing.assert_close(means, torch.stack([video.double().mean(dim=0) for video in videos]).float())
